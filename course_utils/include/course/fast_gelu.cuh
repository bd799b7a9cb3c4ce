// GELU to within a millionth, in under half the instructions of erff. From lesson 13.
#pragma once

namespace course {

// The polynomial fits log2 of the normal distribution's tail. An infinite input gives NaN.
__device__ inline float fast_gelu(float v) {
  const float a = fabsf(v);
  float log_tail = -0.00047328699f;
  log_tail = log_tail * a + 0.00708441657f;
  log_tail = log_tail * a - 0.0518270678f;
  log_tail = log_tail * a - 0.459992744f;
  log_tail = log_tail * a - 1.15078773f;
  log_tail = log_tail * a - 1.00003764f;
  return fmaxf(v, 0.0f) - a * exp2f(log_tail);
}

}  // namespace course
