// What the families share. Each launcher takes its output first, and makes one launch.
#pragma once

#include <course/reduce.cuh>

using course::ALL_LANES;
using course::block_sum;
using course::warp_sum;

constexpr int SMS = 132;

__host__ __device__ constexpr int parts(int n, int size) { return (n + size - 1) / size; }
__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_count() { return gridDim.x * blockDim.x; }

template <class T>
__device__ const float4* quads(const T* p) {
  return reinterpret_cast<const float4*>(p);
}
template <class T>
__device__ float4* quads(T* p) {
  return reinterpret_cast<float4*>(p);
}

// The threads that share a row: their size, this thread's rank among them, and their sum.
struct Thread {
  __device__ static int size() { return 1; }
  __device__ static int rank() { return 0; }
  __device__ static int row() { return thread_index(); }
  __device__ static float sum(float value) { return value; }
};
struct Warp {
  __device__ static int size() { return 32; }
  __device__ static int rank() { return threadIdx.x % 32; }
  __device__ static int row() { return thread_index() / 32; }
  __device__ static float sum(float value) { return warp_sum(value); }
};
struct Block {
  __device__ static int size() { return blockDim.x; }
  __device__ static int rank() { return threadIdx.x; }
  __device__ static int row() { return blockIdx.x; }
  __device__ static float sum(float value) { return block_sum(value); }
};
