// One block to a row, which stays in registers between the sum of squares and the output.
#include <cuda_bf16.h>

#include <course/reduce.cuh>
#include <course/require.cuh>

#ifndef THREADS
#define THREADS 256
#endif
#ifndef PER_LOAD
#define PER_LOAD 8  // values, of 2 bytes each
#endif

using bf16 = __nv_bfloat16;
constexpr int MOST_WIDTH = 4096, LOADS = MOST_WIDTH / (THREADS * PER_LOAD);

struct alignas(2 * PER_LOAD) Pack {
  bf16 v[PER_LOAD];
};

// Each array is [rows, packs], except weight, which is [packs].
__global__ void __launch_bounds__(THREADS)
    add_rmsnorm_kernel(const Pack* __restrict__ x, const Pack* __restrict__ residual,
                       const Pack* __restrict__ weight, Pack* __restrict__ normed,
                       Pack* __restrict__ total, int packs, float eps) {
  const size_t row = size_t(blockIdx.x) * packs;
  Pack held[LOADS];
  float squares = 0.0f;
#pragma unroll
  for (int k = 0; k < LOADS; k++) {
    const int i = threadIdx.x + k * THREADS;
    if (i >= packs) continue;
    const Pack a = x[row + i], b = residual[row + i];
    for (int j = 0; j < PER_LOAD; j++) {
      held[k].v[j] = float(a.v[j]) + float(b.v[j]);
      squares += float(held[k].v[j]) * float(held[k].v[j]);
    }
    total[row + i] = held[k];
  }

  const float scale = rsqrtf(course::block_sum(squares) / (packs * PER_LOAD) + eps);
#pragma unroll
  for (int k = 0; k < LOADS; k++) {
    const int i = threadIdx.x + k * THREADS;
    if (i >= packs) continue;
    Pack w = weight[i];
    for (int j = 0; j < PER_LOAD; j++) w.v[j] = float(held[k].v[j]) * scale * float(w.v[j]);
    normed[row + i] = w;
  }
}

void add_rmsnorm(const bf16* x, const bf16* residual, const bf16* weight, bf16* out0, bf16* out1,
                 int rows, int width, float eps, cudaStream_t stream) {
  course::require(width <= MOST_WIDTH, "rows of at most 4,096 values");
  const size_t addresses = size_t(x) | size_t(residual) | size_t(weight);
  course::require(width % PER_LOAD == 0 && addresses % sizeof(Pack) == 0, "aligned rows");
  add_rmsnorm_kernel<<<rows, THREADS, 0, stream>>>((const Pack*)x, (const Pack*)residual,
                                                   (const Pack*)weight, (Pack*)out0, (Pack*)out1,
                                                   width / PER_LOAD, eps);
}
