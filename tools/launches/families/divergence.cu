// Neighbouring lanes take different branches, or loop for different times.
#include "common.cuh"

template <int KIND>
__device__ float advance(float v) {
  if (KIND == 0) return 0.9f * v + 0.1f;
  if (KIND == 1) return 0.5f * v * v - 0.3f;
  if (KIND == 2) return rsqrtf(v * v + 2.0f);
  return __expf(-v * v) * 0.5f;
}

template <int KIND>
__device__ float repeat(float v, int steps) {
  for (int s = 0; s < steps; s++) v = advance<KIND>(v);
  return v;
}

__device__ float repeat_kind(int kind, float v, int steps) {
  switch (kind) {
    case 0:
      return repeat<0>(v, steps);
    case 1:
      return repeat<1>(v, steps);
    case 2:
      return repeat<2>(v, steps);
    default:
      return repeat<3>(v, steps);
  }
}

__global__ void branch_then_loop(float* out, const float* x, const int* kinds, int n, int steps) {
  const int i = thread_index();
  if (i < n) out[i] = repeat_kind(kinds[i], x[i], steps);
}

__global__ void loop_then_branch(float* out, const float* x, const int* kinds, int n, int steps) {
  const int i = thread_index();
  if (i >= n) return;
  const int kind = kinds[i];
  float v = x[i];
  for (int s = 0; s < steps; s++) {
    if (kind == 0)
      v = advance<0>(v);
    else if (kind == 1)
      v = advance<1>(v);
    else if (kind == 2)
      v = advance<2>(v);
    else
      v = advance<3>(v);
  }
  out[i] = v;
}

// The block sorts its elements by kind, so that most warps have only one.
__global__ void sort_then_branch(float* out, const float* x, const int* kinds, int n, int steps) {
  __shared__ int counts[4], order[512];
  const int i = thread_index();
  if (threadIdx.x < 4) counts[threadIdx.x] = 0;
  __syncthreads();  // the counts are zero
  const int kind = i < n ? kinds[i] : 3;
  int place = atomicAdd(counts + kind, 1);
  __syncthreads();  // the counts are final
  for (int k = 0; k < kind; k++) place += counts[k];
  order[place] = i;
  __syncthreads();  // the order is whole
  const int mine = order[threadIdx.x];
  if (mine < n) out[mine] = repeat_kind(kinds[mine], x[mine], steps);
}

void branch_outside(float* out, const float* x, const int* kinds, int n, int steps,
                    cudaStream_t stream) {
  branch_then_loop<<<parts(n, 256), 256, 0, stream>>>(out, x, kinds, n, steps);
}

void branch_inside(float* out, const float* x, const int* kinds, int n, int steps,
                   cudaStream_t stream) {
  loop_then_branch<<<parts(n, 256), 256, 0, stream>>>(out, x, kinds, n, steps);
}

void sorted_in_block(float* out, const float* x, const int* kinds, int n, int steps,
                     cudaStream_t stream) {
  sort_then_branch<<<parts(n, 512), 512, 0, stream>>>(out, x, kinds, n, steps);
}

__global__ void gcd_euclid(int* out, const int* x, const int* y, int n) {
  const int i = thread_index();
  if (i >= n) return;
  int a = x[i], b = y[i];
  while (b != 0) {
    const int rest = a % b;
    a = b;
    b = rest;
  }
  out[i] = a;
}

__global__ void gcd_bit_by_bit(int* out, const int* x, const int* y, int n) {
  const int i = thread_index();
  if (i >= n) return;
  unsigned a = x[i], b = y[i], twos = 0;
  while (a != b) {
    if (a % 2 == 0 && b % 2 == 0)
      a /= 2, b /= 2, twos++;
    else if (a % 2 == 0)
      a /= 2;
    else if (b % 2 == 0)
      b /= 2;
    else if (a > b)
      a -= b;
    else
      b -= a;
  }
  out[i] = a << twos;
}

__global__ void gcd_stein(int* out, const int* x, const int* y, int n) {
  const int i = thread_index();
  if (i >= n) return;
  int a = x[i], b = y[i];
  const int twos = __ffs(a | b) - 1;
  a >>= __ffs(a) - 1;
  while (b != 0) {
    b >>= __ffs(b) - 1;
    const int low = min(a, b);
    b = max(a, b) - low;
    a = low;
  }
  out[i] = a << twos;
}

void euclid(int* out, const int* x, const int* y, int n, cudaStream_t stream) {
  gcd_euclid<<<parts(n, 256), 256, 0, stream>>>(out, x, y, n);
}

void bit_by_bit(int* out, const int* x, const int* y, int n, cudaStream_t stream) {
  gcd_bit_by_bit<<<parts(n, 256), 256, 0, stream>>>(out, x, y, n);
}

void stein(int* out, const int* x, const int* y, int n, cudaStream_t stream) {
  gcd_stein<<<parts(n, 256), 256, 0, stream>>>(out, x, y, n);
}
