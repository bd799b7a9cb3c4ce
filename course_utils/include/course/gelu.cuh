// The exact GELU, from lesson 06.
#pragma once

namespace course {

__device__ inline float gelu(float v) { return 0.5f * v * (1.0f + erff(v * 0.70710678f)); }

}  // namespace course
