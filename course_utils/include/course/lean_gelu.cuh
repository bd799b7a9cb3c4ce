// GELU to within 2e-5 in seven instructions, for results that become float16. From lesson 16.
#pragma once

namespace course {

// exp2f spends three more instructions on results under 2^-126. This gives zero for them.
__device__ inline float exp2_or_zero(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

// The quartic p fits log2 of the normal distribution's tail. A cubic would fail the tf32 class
// where hidden values are small. The first term is clamped at zero, or p would rise again for large
// inputs. The clamp costs no instruction. An infinite input gives NaN.
__device__ inline float lean_gelu(float v) {
  const float a = fabsf(v);
  const float first = -__saturatef(0.045321f - 0.004082f * a);
  const float p = ((first * a - 0.465574f) * a - 1.149272f) * a - 1.0f;
  return fmaxf(v, 0.0f) - a * exp2_or_zero(p);
}

}  // namespace course
