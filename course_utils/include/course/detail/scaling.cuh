// What it takes to move numbers into float16's range, from lesson 09.
#pragma once

#include <cfloat>
#include <course/reduce.cuh>

namespace course {

// The power of two that brings `largest` to between 2^14 and 2^15. A bound may have overflowed.
__device__ inline float float16_scale(float largest) {
  int exponent;
  frexpf(fminf(largest, FLT_MAX), &exponent);
  return ldexpf(1.0f, min(15 - exponent, 126));
}

// The reciprocal of such a power, in one subtraction.
__device__ inline float undoing(float scale) {
  return __int_as_float((2 * 127 << 23) - __float_as_int(scale));
}

__device__ inline float max_of(float4 v) { return fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w)); }

// Every lane gives a value and gets the largest.
__device__ inline float warp_max(float largest) {
  for (int offset = 16; offset > 0; offset /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, offset));
  }
  return largest;
}

// Every thread gives a value and gets the largest.
template <int THREADS>
__device__ float block_max(float largest) {
  __shared__ float partial[THREADS / 32];
  largest = warp_max(largest);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = largest;
  __syncthreads();  // all warps have written before any reads
  for (float other : partial) largest = fmaxf(largest, other);
  __syncthreads();  // all have read before another call writes
  return largest;
}

// Of the sizes of value_at(i), for i under `count`.
template <int THREADS, class ValueAt>
__device__ float largest_of(ValueAt value_at, int count) {
  float largest = 0.0f;
#pragma unroll 16
  for (int i = threadIdx.x; i < count; i += THREADS) largest = fmaxf(largest, fabsf(value_at(i)));
  return block_max<THREADS>(largest);
}

}  // namespace course
