// float16 scales for the operands of a float32 weight's gradient. That is a sum over the batch and
// the positions, with which a scale for each channel commutes.
#pragma once

#include <course/detail/passes/norm.cuh>
#include <course/detail/range.cuh>

namespace course::product {

struct ChannelScales {
  static constexpr int SLICE = 32 * 16;  // of a row, for a warp
  static constexpr int WARPS = passes::THREADS / 32;

  int N, C, slices;  // in 16 bits, no channel needs a scale
  float* largest;    // [N + 1, C, slices]: of dout, and then a bound on the activations
  float *of_dout, *of_activations;

  ChannelScales(const passes::Norm& norm, Scratch& scratch)
      : N(norm.N), C(sizeof(passes::Number) == 4 ? norm.C : 0), slices(parts_of(norm.L, SLICE)) {
    scratch.take(largest, parts());
    scratch.take(of_dout, choosing_blocks() * WARPS);
    scratch.take(of_activations, choosing_blocks() * WARPS);
  }

  __host__ __device__ int parts() const { return (N + 1) * C * slices; }
  __host__ __device__ int searching_blocks() const { return parts_of(parts(), WARPS); }
  __host__ __device__ int choosing_blocks() const {
    return parts_of(C, passes::CHANNELS) * passes::CHANNELS / WARPS;
  }

  // A warp takes one part.
  __device__ void search(int block, const passes::Norm& norm, const passes::Number* dout) const {
    const int part = block * WARPS + threadIdx.x / 32;
    if (part >= parts()) return;
    const int start = part % slices * SLICE + threadIdx.x % 32, left = norm.L - start;
    auto largest_in = [&](const auto* array, size_t row) {
      array += row * norm.L + start;
      float found = 0.0f;
#pragma unroll
      for (int i = 0; i < SLICE; i += 32) {
        found = fmaxf(found, i < left ? fabsf(widen(array[i])) : 0.0f);
      }
      return warp_max(found);
    };
    auto bound_of = [&](int channel) {
      const Range range = {largest_in(norm.weight, channel), largest_in(norm.bias, channel)};
      return range.bound(sqrtf(C * norm.L));
    };
    const int row = part / slices;
    const float found = row < N * C ? largest_in(dout, row) : bound_of(row - N * C);
    if (threadIdx.x % 32 == 0) largest[part] = found;
  }

  // A warp takes one channel, of the padding too.
  __device__ void choose(int block) const {
    const int channel = block * WARPS + threadIdx.x / 32;
    auto scale_for = [&](int first, int samples) {
      float found = 0.0f;
#pragma unroll 4
      for (int i = threadIdx.x % 32; i < samples * slices && channel < C; i += 32) {
        found = fmaxf(found, largest[((first + i / slices) * C + channel) * slices + i % slices]);
      }
      return float16_scale(warp_max(found));
    };
    const float2 scales = {scale_for(0, N), scale_for(N, 1)};
    if (threadIdx.x % 32 == 0) of_dout[channel] = scales.x, of_activations[channel] = scales.y;
  }
};

// `scales` is of_dout or of_activations.
__device__ inline passes::Values scaled(passes::Values values, const float* scales, int channel) {
  if (sizeof(passes::Number) == 2) return values;
  using Four = Vector<float, 4>;
  const auto own = Four::load(reinterpret_cast<const Four*>(scales + channel)).floats();
  return values.each([&](float value, int j) { return value * own.at[j % 4]; });
}

}  // namespace course::product
