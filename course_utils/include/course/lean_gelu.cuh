// Lesson 13's GELU in eight instructions, from lesson 16.
#pragma once

#include <course/fast_gelu.cuh>

namespace course {

// exp2f spends three more instructions on results under 2^-126. This gives zero for them.
__device__ inline float exp2_or_zero(float exponent) {
#ifdef COURSE_SIMULATOR
  return exponent < -126.0f ? 0.0f : exp2f(exponent);
#else
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
#endif
}

// An infinite input gives NaN.
__device__ inline float lean_gelu(float v) {
  const float a = fabsf(v);
  return fmaxf(v, 0.0f) - a * exp2_or_zero(log2_of_tail(a));
}

}  // namespace course
