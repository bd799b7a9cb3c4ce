// float16 scales for a float32 layer's backward pass. The GPU takes the first of these that flushes
// no value that matters to zero.
//
// 1. One scale for all of dout, whose float16 copy then serves both gradients.
// 2. One for each channel, which commutes only with the weight's gradient. The input's is in TF32.
// 3. None. Both operands of the weight's gradient are split in two bfloat16, for their range.
#pragma once

#include <course/detail/passes/norm.cuh>
#include <course/detail/range.cuh>

namespace course::product {

// Of some of dout: the largest, that which each of the two outermost taps reads, and the least that
// is not zero.
struct alignas(16) Extremes {
  float of_all = 0.0f, of_first_tap = 0.0f, of_last_tap = 0.0f, least = FLT_MAX;

  __device__ void merge(Extremes other) {
    if (other.least != 0.0f) least = fminf(least, other.least);
    of_all = fmaxf(of_all, other.of_all);
    of_first_tap = fmaxf(of_first_tap, other.of_first_tap);
    of_last_tap = fmaxf(of_last_tap, other.of_last_tap);
  }

  __device__ Extremes of_warp() const {
    return {warp_max(of_all), warp_max(of_first_tap), warp_max(of_last_tap), -warp_max(-least)};
  }

  // Among millions of values, a few are near zero by chance. Beside their neighbours they do not
  // matter, so where every lane has found some, the least of all gives way to its lane's next.
  __device__ void excuse_one(float next_least) {
    const bool is_dense = __all_sync(ALL_LANES, of_all > 0.0f);
    const unsigned lowest = __ballot_sync(ALL_LANES, least == -warp_max(-least));
    if (is_dense && lowest == 1u << threadIdx.x % 32) least = next_least;
  }

  __device__ bool suits_float16() const {
    return of_all * 0x1p-20f <= fminf(of_first_tap, of_last_tap);
  }
};

// Of all channels. The two floats are merged as integers, which have the same order.
struct Overall {
  int is_split = false;
  float largest = 0.0f, least = FLT_MAX;
};

struct ChannelScales {
  static constexpr int SLICE = 32 * 16;  // of a row, for a warp
  static constexpr int WARPS = passes::THREADS / 32;

  int N, C, L, slices;  // in 16 bits, no channel needs a scale
  int halo;             // the largest shift of a tap that reads more than padding
  bool has_neighbours;  // every position is fed by at least two taps
  Extremes* extremes;   // [N, C, slices]
  Range* ranges;        // [C, slices]
  Range* of_weights;    // [C]
  float *of_dout, *of_activations;
  Overall* overall;

  ChannelScales(const passes::Norm& norm, int K, int dilation, Scratch& scratch)
      : N(norm.N),
        C(sizeof(passes::Number) == 4 ? norm.C : 0),
        L(norm.L),
        slices(parts_of(L, SLICE)),
        halo((K - 1) * dilation / 2),
        has_neighbours(K > 2 && K % 2 && dilation <= L / 2) {
    while (halo >= L) halo = std::max(halo - dilation, 0);
    scratch.take(extremes, N * C * slices);
    scratch.take(ranges, C * slices);
    scratch.take(of_dout, choosing_blocks() * WARPS);
    scratch.take(of_activations, choosing_blocks() * WARPS);
    scratch.take(of_weights, C);
    scratch.take(overall, 1);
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
    const int start = part % slices * SLICE + threadIdx.x % 32;
    auto value_in = [&](const auto* array, size_t row, int i) {
      return i < L - start ? widen((array + (row * L + start))[i]) : 0.0f;
    };
    if (row < N * C) {
      Extremes found;
      float next_least = FLT_MAX;
#pragma unroll
      for (int i = 0; i < SLICE; i += 32) {
        const float size = fabsf(value_in(dout, row, i));
        if (size > 0.0f) next_least = fminf(next_least, fmaxf(found.least, size));
        found.merge(
            {size, i >= halo - start ? size : 0.0f, i < L - halo - start ? size : 0.0f, size});
      }
      if (has_neighbours) found.excuse_one(next_least);
      found = found.of_warp();
      if (threadIdx.x % 32 == 0) extremes[part] = found;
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
    Extremes found;
#pragma unroll 4
    for (int i = lane; i < N * own; i += 32) {
      found.merge(extremes[(i / slices * C + channel) * slices + i % slices]);
    }
    found = found.of_warp();
    if (lane > 0) return;
    of_dout[channel] = float16_scale(found.of_all);
    of_activations[channel] = float16_scale(range.bound(sqrtf(C * L)));
    if (!(found.suits_float16() && range.suits_float16(C * L))) split();
    if (channel >= C) return;
    found.merge({.least = of_weights[channel].least});
    atomicMax((int*)&overall->largest, __float_as_int(found.of_all));
    atomicMin((int*)&overall->least, __float_as_int(found.least));
  }

  // The scales assume a variance of 1, which eps denies to a sample that hardly varies.
  __device__ void allow_for(float reach) const {
    if (reach > 0.0f && 16 * reach < sqrtf(C * L)) split();
  }

  __device__ void split() const { atomicOr(&overall->is_split, true); }

  // The scale of all of dout, or zero if none brings it among float16's normal numbers.
  __device__ float common() const {
    if (sizeof(passes::Number) < 4) return 0.0f;
    const Overall all = *overall;
    return !all.is_split && all.largest * 0x1p-28f <= all.least ? float16_scale(all.largest) : 0.0f;
  }
};

}  // namespace course::product
