// x.sum(), added to an output of zero.
#include "common.cuh"

template <class Team>
__global__ void add_up(float* out, const float* x, int n) {
  float sum = 0.0f;
  for (int i = thread_index(); i < n; i += thread_count()) sum += x[i];
  sum = Team::sum(sum);
  if (Team::rank() == 0) atomicAdd(out, sum);
}

__global__ void add_tree(float* out, const float* x, int n) {
  __shared__ float slots[512];
  slots[threadIdx.x] = thread_index() < n ? x[thread_index()] : 0.0f;
  for (int half = 256; half > 0; half /= 2) {
    __syncthreads();  // the level before is done
    if (threadIdx.x < half) slots[threadIdx.x] += slots[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(out, slots[0]);
}

__global__ void add_quads(float* out, const float* x, int n) {
  float sum = thread_index() < n % 4 ? x[n - 1 - thread_index()] : 0.0f;
  for (int i = thread_index(); i < n / 4; i += thread_count()) {
    const float4 v = quads(x)[i];
    sum += v.x + v.y + v.z + v.w;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(out, sum);
}

void atomic_per_thread(float* out, const float* x, int n, cudaStream_t stream) {
  add_up<Thread><<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void atomic_per_warp(float* out, const float* x, int n, cudaStream_t stream) {
  add_up<Warp><<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void one_block(float* out, const float* x, int n, cudaStream_t stream) {
  add_up<Block><<<1, 1024, 0, stream>>>(out, x, n);
}

void tree_per_block(float* out, const float* x, int n, cudaStream_t stream) {
  add_tree<<<parts(n, 512), 512, 0, stream>>>(out, x, n);
}

void grid_stride_vectors(float* out, const float* x, int n, cudaStream_t stream) {
  add_quads<<<SMS * 4, 512, 0, stream>>>(out, x, n);
}
