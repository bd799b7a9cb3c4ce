#include "flaws.h"
#include "gain.h"

static constexpr int THREADS = 64;

// typed.cu has a kernel of this name too.
static __global__ void scale(const float* x, float* out, int n, int flaw) {
  __shared__ float staged[THREADS];
  const int i = blockIdx.x * THREADS + threadIdx.x;
  staged[THREADS - 1 - threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (flaw == RACE) staged[0] = threadIdx.x;
  if (i < n + (flaw == OVERRUN) - (flaw == UNWRITTEN)) {
    out[i] = GAIN * staged[THREADS - 1 - threadIdx.x];
  }
}

void launch_staged(const float* x, float* out, int n, int flaw, cudaStream_t stream) {
  scale<<<n / THREADS + 1, THREADS, 0, stream>>>(x, out, n, flaw);
}
