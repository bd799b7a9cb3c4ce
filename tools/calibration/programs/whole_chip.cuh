// Times a pattern of accesses that the whole chip makes, and the two peaks that others refer to.
#pragma once

#include "graph.cuh"

constexpr unsigned kL2Vectors = 8 * kMegabyte / 16, kDramVectors = kGigabyte / 16;

__device__ inline float total(float x) { return x; }
__device__ inline float total(float4 x) { return x.x + x.y + x.z + x.w; }

__device__ inline float4 noise(unsigned i) { return {i * 0.1f, i * -0.3f, i * 0.7f, i * -0.9f}; }

template <int PerThread, class Access>
__global__ void access_all(Access access) {
  unsigned first = blockIdx.x * 256 * PerThread + threadIdx.x;
  if constexpr (std::is_void_v<decltype(access(0))>) {
#pragma unroll
    for (int k = 0; k < PerThread; ++k) access(first + 256 * k);
  } else {
    float sum = 0;
#pragma unroll
    for (int k = 0; k < PerThread; ++k) sum += total(access(first + 256 * k));
    if (sum == 1234.5f) results[0] = sum;
  }
}

// The rate of access(i) for all i below `count`, which should be large enough to hide the launch.
template <int PerThread = 4, class Access>
double accesses_per_ns(unsigned count, Access access) {
  unsigned blocks = count / (256 * PerThread);
  auto launch = [=](int) {
    access_all<PerThread><<<blocks, 256, 0, cudaStreamPerThread>>>(access);
  };
  return count / graph_ns(4, launch);
}

double l2_load_bytes_per_ns(const float4* x) {
  auto load = [=] __device__(unsigned i) { return __ldcg(x + i % kL2Vectors); };
  return 16 * accesses_per_ns(kDramVectors, load);
}

double dram_copy_bytes_per_ns(const float4* x, float4* y) {
  auto copy = [=] __device__(unsigned i) { y[i] = x[i]; };
  return 32 * accesses_per_ns<1>(kDramVectors, copy);
}
