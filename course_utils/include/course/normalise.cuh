// GroupNorm+SiLU's output pass, from lesson 02.
#pragma once

#include <course/silu.cuh>

namespace course {

// x and out are [N, C, HW]. Block b writes group b, whose statistics all its threads know.
__device__ inline void normalise_group(const float* x, const float* weight, const float* bias,
                                       float* out, int C, int HW, int G, float mean, float rstd) {
  const int n = C / G * HW, first_channel = blockIdx.x % G * (C / G);
  const size_t start = size_t(blockIdx.x) * n;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const int channel = first_channel + i / HW;
    out[start + i] = silu((x[start + i] - mean) * rstd * weight[channel] + bias[channel]);
  }
}

}  // namespace course
