// Sums by warp shuffles, from lesson 02. Blocks are one-dimensional, and made of whole warps.
#pragma once

namespace course {

constexpr unsigned ALL_LANES = 0xffffffff;

// Every lane gives a value and gets their sum.
__device__ inline float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(ALL_LANES, value, offset);
  return value;
}

// Every thread gives a value and gets their sum.
__device__ inline float block_sum(float value) {
  __shared__ float partial[32];  // a block has at most 32 warps
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  value = warp_sum(value);
  if (lane == 0) partial[warp] = value;
  __syncthreads();  // all warps have written before any reads
  value = lane < warps ? partial[lane] : 0.0f;
  __syncthreads();  // all have read before another call writes
  return warp_sum(value);
}

}  // namespace course
