// SiLU, from lesson 00.
#pragma once

namespace course {

__device__ inline float silu(float v) { return v / (1.0f + expf(-v)); }

// With the approximate exponential and division that lesson 04 measures.
__device__ inline float fast_silu(float v) { return __fdividef(v, 1.0f + __expf(-v)); }

}  // namespace course
