// The shared-memory tree, from lesson 01.
#pragma once

namespace course {

// Every thread of a block of SLOTS threads, a power of two, gives a value and gets their sum.
template <int SLOTS>
__device__ float tree_sum(float value) {
  __shared__ float partial[SLOTS];
  partial[threadIdx.x] = value;
  __syncthreads();  // all have written before any reads
  for (int stride = SLOTS / 2; stride > 0; stride /= 2) {
    if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
    __syncthreads();  // this round's sums are the next round's inputs
  }
  const float total = partial[0];
  __syncthreads();  // all have read the total before another call overwrites it
  return total;
}

}  // namespace course
