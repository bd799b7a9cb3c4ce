// Whether one scale can bring all of a layer's activations into float16's range, and each output's
// weights. If not, a huge parameter would flush the others to zero, so the layer multiplies in
// TF32.
#pragma once

#include <course/detail/scaling.cuh>

namespace course {

// Of some of a norm's parameters: the largest weight and bias, and the least |weight| + |bias|
// that is not zero.
struct alignas(16) Range {
  float weight = 0.0f, bias = 0.0f, least = FLT_MAX;

  __device__ void add(float w, float b) { merge({fabsf(w), fabsf(b), fabsf(w) + fabsf(b)}); }

  __device__ void merge(Range other) {
    weight = fmaxf(weight, other.weight), bias = fmaxf(bias, other.bias);
    if (other.least != 0.0f) least = fminf(least, other.least);
  }

  __device__ static Range of_parts(const Range* parts, int count, int first, int step) {
    Range range;
#pragma unroll 4
    for (int i = first; i < count; i += step) range.merge(parts[i]);
    return range;
  }

  // Every lane or thread gives its range, and gets that of all.
  __device__ Range of_warp() const { return {warp_max(weight), warp_max(bias), -warp_max(-least)}; }

  __device__ Range of_block() const {
    __shared__ float4 partial[32];
    Range all = of_warp();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = {all.weight, all.bias, all.least, 0.0f};
    __syncthreads();  // all warps have written before any reads
    for (int i = 0; i < blockDim.x / 32; i++) all.merge({partial[i].x, partial[i].y, partial[i].z});
    __syncthreads();  // all have read before another call writes
    return all;
  }

  // No normalised value is further than `reach` from zero, and GELU makes nothing larger.
  __device__ float bound(float reach) const { return reach * weight + bias; }

  // Scaled, the bound is near 2^15, and float16 has all its digits down to 2^-14.
  __device__ bool suits_float16(float count) const {
    return bound(sqrtf(count)) * 0x1p-26f <= least;
  }

  // One output's weights have a scale of their own. Merged with the norm's range, this one forbids
  // float16 if they do not fit it, and otherwise changes nothing.
  __device__ Range as_weights() const { return {0, 0, weight * 0x1p-30f <= least ? FLT_MAX : -1}; }
};

// A block of THREADS threads calls it, and all get the result. `biases` may be null.
template <int THREADS>
__device__ Range range_of(const float* weights, const float* biases, int count) {
  constexpr int DEPTH = 16;  // a loop that nvcc unrolls would wait for its last loads one by one
  Range range;
  for (int first = threadIdx.x; first < count; first += DEPTH * THREADS) {
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      const int i = first + k * THREADS;
      range.add(i < count ? weights[i] : 0.0f, biases && i < count ? biases[i] : 0.0f);
    }
  }
  return range.of_block();
}

}  // namespace course
