// float16 scales for the operands of a float32 weight's gradient. That is a sum over the batch and
// the positions, with which a scale for each channel commutes.
//
// Where a scale would flush values that matter to zero, both operands are split in two bfloat16
// instead, which have float32's range.
#pragma once

#include <course/detail/passes/norm.cuh>
#include <course/detail/range.cuh>

namespace course::product {

// The largest of some of dout, and of those that each of the two outermost taps reads.
struct Largest {
  float of_all = 0.0f, of_first_tap = 0.0f, of_last_tap = 0.0f;

  __device__ void merge(Largest other) {
    of_all = fmaxf(of_all, other.of_all);
    of_first_tap = fmaxf(of_first_tap, other.of_first_tap);
    of_last_tap = fmaxf(of_last_tap, other.of_last_tap);
  }

  __device__ Largest of_warp() const {
    return {warp_max(of_all), warp_max(of_first_tap), warp_max(of_last_tap)};
  }

  __device__ bool suits_float16() const {
    return of_all * 0x1p-20f <= fminf(of_first_tap, of_last_tap);
  }
};

struct ChannelScales {
  static constexpr int SLICE = 32 * 16;  // of a row, for a warp
  static constexpr int WARPS = passes::THREADS / 32;

  int N, C, L, slices;  // in 16 bits, no channel needs a scale
  int halo;             // the largest shift of a tap that reads more than padding
  Largest* largest;     // [N, C, slices]
  Range* ranges;        // [C, slices]
  float *of_dout, *of_activations;
  int* is_split;

  ChannelScales(const passes::Norm& norm, int K, int dilation, Scratch& scratch)
      : N(norm.N),
        C(sizeof(passes::Number) == 4 ? norm.C : 0),
        L(norm.L),
        slices(parts_of(L, SLICE)),
        halo((K - 1) * dilation / 2) {
    while (halo >= L) halo = std::max(halo - dilation, 0);
    scratch.take(largest, N * C * slices);
    scratch.take(ranges, C * slices);
    scratch.take(of_dout, choosing_blocks() * WARPS);
    scratch.take(of_activations, choosing_blocks() * WARPS);
    scratch.take(is_split, 1);
  }

  __host__ __device__ int parts() const { return (N + 1) * C * slices; }
  __host__ __device__ int searching_blocks() const { return parts_of(parts(), WARPS); }
  __host__ __device__ int choosing_blocks() const {
    return parts_of(C, passes::CHANNELS) * passes::CHANNELS / WARPS;
  }

  // A warp takes one part.
  __device__ void search(int block, const passes::Norm& norm, const passes::Number* dout) const {
    const int part = block * WARPS + threadIdx.x / 32, row = part / slices;
    if (part >= parts()) return;
    if (part == 0 && threadIdx.x == 0) *is_split = false;
    const int start = part % slices * SLICE + threadIdx.x % 32;
    auto value_in = [&](const auto* array, size_t row, int i) {
      return i < L - start ? widen((array + (row * L + start))[i]) : 0.0f;
    };
    if (row < N * C) {
      Largest found;
#pragma unroll
      for (int i = 0; i < SLICE; i += 32) {
        const float size = fabsf(value_in(dout, row, i));
        found.merge({size, i >= halo - start ? size : 0.0f, i < L - halo - start ? size : 0.0f});
      }
      found = found.of_warp();
      if (threadIdx.x % 32 == 0) largest[part] = found;
    } else {
      Range found;
#pragma unroll
      for (int i = 0; i < SLICE; i += 32) {
        found.add(value_in(norm.weight, row - N * C, i), value_in(norm.bias, row - N * C, i));
      }
      found = found.of_warp();
      if (threadIdx.x % 32 == 0) ranges[part - N * C * slices] = found;
    }
  }

  // A warp takes one channel, of the padding too.
  __device__ void choose(int block) const {
    const int channel = block * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
    const int own = channel < C ? slices : 0;
    const Range range = Range::of_parts(ranges + channel * own, own, lane, 32).of_warp();
    Largest found;
#pragma unroll 4
    for (int i = lane; i < N * own; i += 32) {
      found.merge(largest[(i / slices * C + channel) * slices + i % slices]);
    }
    found = found.of_warp();
    if (lane > 0) return;
    of_dout[channel] = float16_scale(found.of_all);
    of_activations[channel] = float16_scale(range.bound(sqrtf(C * L)));
    if (!(found.suits_float16() && range.suits_float16(C * L))) atomicOr(is_split, true);
  }

  // The scales assume a variance of 1, which eps denies to a sample that hardly varies.
  __device__ void allow_for(float reach) const {
    if (reach > 0.0f && 16 * reach < sqrtf(C * L)) atomicOr(is_split, true);
  }
};

}  // namespace course::product
