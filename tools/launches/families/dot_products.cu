// The dot product or the mean squared error of x [n] and y [n], added to one value by atomics.
#include <cuda_fp16.h>

#include "common.cuh"

template <class Team>
__global__ void dot_one_each(float* out, const float* x, const float* y, int n) {
  const int i = thread_index();
  const float sum = Team::sum(i < n ? x[i] * y[i] : 0.0f);
  if (Team::rank() == 0 && i < n) atomicAdd(out, sum);
}

__global__ void dot_tree(float* out, const float* x, const float* y, int n) {
  __shared__ float partial[512];
  const int i = thread_index(), t = threadIdx.x;
  partial[t] = i < n ? x[i] * y[i] : 0.0f;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();  // the level below is written
    if (t < half) partial[t] += partial[t + half];
  }
  if (t == 0) atomicAdd(out, partial[0]);
}

// Split as it would be among a CPU's threads.
__global__ void dot_chunks(float* out, const float* x, const float* y, int n) {
  const int chunk = parts(n, thread_count());
  const int first = thread_index() * chunk, end = min(first + chunk, n);
  float sum = 0.0f;
  for (int i = first; i < end; i++) sum += x[i] * y[i];
  atomicAdd(out, sum);
}

__global__ void dot_quads(float* out, const float* __restrict__ x, const float* __restrict__ y,
                          int n) {
  float sum = 0.0f;
  for (int i = thread_index(); i < n / 4; i += thread_count()) {
    const float4 a = quads(x)[i], b = quads(y)[i];
    sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
  }
  const int rest = n / 4 * 4 + thread_index();
  if (rest < n) sum += x[rest] * y[rest];
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(out, sum);
}

void atomic_per_thread(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  dot_one_each<Thread><<<parts(n, 256), 256, 0, stream>>>(out, x, y, n);
}

void atomic_per_warp(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  dot_one_each<Warp><<<parts(n, 256), 256, 0, stream>>>(out, x, y, n);
}

void shared_tree(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  dot_tree<<<parts(n, 512), 512, 0, stream>>>(out, x, y, n);
}

void chunk_per_thread(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  dot_chunks<<<200, 128, 0, stream>>>(out, x, y, n);
}

void strided_quads(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  const int needed = parts(n, 4 * 384), blocks = needed < 4 * SMS ? needed : 4 * SMS;
  dot_quads<<<blocks, 384, 0, stream>>>(out, x, y, n);
}

__global__ void squared_error(float* out, const __half* x, const __half* y, int n) {
  float sum = 0.0f;
  for (int i = thread_index(); i < n; i += thread_count()) {
    const float d = __half2float(x[i]) - __half2float(y[i]);
    sum += d * d;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(out, sum / n);
}

struct alignas(16) Eight {
  __half2 pairs[4];
};

// n is a multiple of 8.
__global__ void squared_error_eights(float* out, const __half* x, const __half* y, int n) {
  const int i = thread_index();
  float sum = 0.0f;
  if (i < n / 8) {
    const Eight a = reinterpret_cast<const Eight*>(x)[i], b = reinterpret_cast<const Eight*>(y)[i];
    for (int k = 0; k < 4; k++) {
      const float2 d = __half22float2(__hsub2(a.pairs[k], b.pairs[k]));
      sum += d.x * d.x + d.y * d.y;
    }
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(out, sum / n);
}

void error_scalar(float* out, const __half* x, const __half* y, int n, cudaStream_t stream) {
  squared_error<<<128, 256, 0, stream>>>(out, x, y, n);
}

void error_eights(float* out, const __half* x, const __half* y, int n, cudaStream_t stream) {
  squared_error_eights<<<parts(n / 8, 512), 512, 0, stream>>>(out, x, y, n);
}
