// A position's hidden channels share one float16 scale. So each is first brought to the size of the
// others by a power of two, its balance, and the second product's weights undo that.
#pragma once

#include <course/detail/scaling.cuh>

namespace course {

// How much a bias before GELU can add to the size of the result, which is never under -0.17.
__device__ inline float reach_of(float bias) { return fabsf(fmaxf(bias, -0.17f)); }

// `size` bounds the channel where x is at most 1. The limits leave room for the other scales.
__device__ inline float balance_for(float size) {
  return fminf(fmaxf(float16_scale(fmaxf(size, FLT_MIN)) * 0x1p-15f, 0x1p-100f), 0x1p100f);
}

// The filters have no register for one more constant. So the balance's exponent rides in the empty
// mantissa of another power of two, the one that undoes the first product's scale.
__device__ inline float with_balance(float unscale, float balance) {
  return __uint_as_float(__float_as_uint(unscale) |
                         (__float_as_uint(balance) - (127u << 23)) >> 23);
}

__device__ inline float unscale_in(float both) {
  return __uint_as_float(__float_as_uint(both) >> 23 << 23);
}

__device__ inline float balance_in(float both) {
  return __uint_as_float((__float_as_uint(both) << 23) + (127u << 23));
}

}  // namespace course
