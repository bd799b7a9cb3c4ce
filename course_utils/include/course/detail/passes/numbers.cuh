// The passes are built once for each type of activations and of parameters, and compute in float.
#pragma once

#include <course/detail/vector.cuh>
#include <course/fast_gelu.cuh>
#include <course/gelu.cuh>
#include <course/lean_gelu.cuh>
#include <course/ptx.cuh>

#ifndef NUMBER
#define NUMBER float
#endif
#ifndef PARAMETER
#define PARAMETER float
#endif
#ifndef TRUE_FLOAT32
#define TRUE_FLOAT32 false
#endif

namespace course::passes {

using Number = NUMBER;
using Parameter = PARAMETER;

// How many channels an activation has in the channels-last layout. Those beyond C are zeros.
__host__ __device__ inline int padded(int C) { return (C + 7) / 8 * 8; }

// wgmma would truncate to TF32, which is 2.6 times worse than this.
__device__ inline float operand(float v) {
  return sizeof(Number) == 4 && !TRUE_FLOAT32 ? __uint_as_float(to_tf32(v)) : v;
}

// Beside a product in TF32 or in 16 bits, erff's last digits would be lost.
__device__ inline float activation(float v) { return TRUE_FLOAT32 ? gelu(v) : fast_gelu(v); }

__device__ inline float slope_of_activation(float v) {
  const float tail = normal_tail(fabsf(v)), below = v > 0.0f ? 1.0f - tail : tail;
  const float exactly_below = 0.5f * (1.0f + erff(v * 0.70710678f));
  return (TRUE_FLOAT32 ? exactly_below : below) +
         v * 0.39894228f * exp2_or_zero(-0.72134752f * v * v);
}

}  // namespace course::passes
