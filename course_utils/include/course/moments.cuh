// Welford's update and Chan's merge, from lesson 03.
#pragma once

#include <course/reduce.cuh>

namespace course {

// Of some values: how many, their mean, and the sum of their squared distances from that mean.
struct Moments {
  float count, mean, m2;
};

__device__ inline Moments add(Moments m, float value) {
  const float count = m.count + 1.0f, delta = value - m.mean, mean = m.mean + delta / count;
  return {count, mean, m.m2 + delta * (value - mean)};
}

// Either may be empty, or both.
__device__ inline Moments merge(Moments a, Moments b) {
  const float count = a.count + b.count, delta = b.mean - a.mean;
  const float share = count > 0.0f ? b.count / count : 0.0f;
  return {count, a.mean + delta * share, a.m2 + b.m2 + delta * (delta * (a.count * share))};
}

__device__ inline Moments shuffle_down(Moments m, int offset) {
  return {__shfl_down_sync(ALL_LANES, m.count, offset), __shfl_down_sync(ALL_LANES, m.mean, offset),
          __shfl_down_sync(ALL_LANES, m.m2, offset)};
}

// Every lane gives its moments, and lane 0 gets the warp's.
__device__ inline Moments warp_merge(Moments m) {
  for (int offset = 16; offset > 0; offset /= 2) m = merge(m, shuffle_down(m, offset));
  return m;
}

// Every thread gives its moments and gets the block's.
__device__ inline Moments block_merge(Moments m) {
  __shared__ Moments partial[32], total;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  m = warp_merge(m);
  if (lane == 0) partial[warp] = m;
  __syncthreads();  // all warps have written; and all have read the total of an earlier call
  if (warp == 0) {
    m = warp_merge(lane < warps ? partial[lane] : Moments{});
    if (lane == 0) total = m;
  }
  __syncthreads();  // the total is there
  return total;
}

}  // namespace course
