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
  static constexpr int SLICE_BITS = 9, SLICE = 1 << SLICE_BITS;  // of a channel, for a warp
  static constexpr int WARPS = passes::THREADS / 32;

  int N, C, L, slices;  // in 16 bits, no channel needs a scale
  int halo;             // the batch's reach
  int width_bits = 0;   // a slice has 2^this places for each of its samples
  Largest* largest;     // [groups(), C, slices]
  Range* ranges;        // [C, slices]
  float *of_dout, *of_activations;
  int* is_split;

  ChannelScales(const passes::Norm& norm, int halo, Scratch& scratch)
      : N(norm.N),
        C(sizeof(passes::Number) == 4 ? norm.C : 0),
        L(norm.L),
        slices(parts_of(L, SLICE)),
        halo(halo) {
    while (1 << width_bits < std::min(L, SLICE)) width_bits++;
    scratch.take(largest, groups() * C * slices);
    scratch.take(ranges, C * slices);
    scratch.take(of_dout, choosing_blocks() * WARPS);
    scratch.take(of_activations, choosing_blocks() * WARPS);
    scratch.take(is_split, 1);
  }

  // Of short samples that share a slice.
  __host__ __device__ int groups() const { return parts_of(N, SLICE >> width_bits); }
  __host__ __device__ int parts() const { return (groups() + 1) * C * slices; }
  __host__ __device__ int searching_blocks() const { return parts_of(parts(), WARPS); }
  __host__ __device__ int choosing_blocks() const {
    return parts_of(C, passes::CHANNELS) * passes::CHANNELS / WARPS;
  }

  // Of one slice, of the channel that starts at `first`. It is faster with constant `bits`.
  __device__ Largest scan(const passes::Number* first, int start, int samples, int bits) const {
    Largest found;
#pragma unroll
    for (int i = 0; i < SLICE; i += 32) {
      const int place = i + threadIdx.x % 32, sample = place >> bits;
      const int l = start + place - (sample << bits);
      const float size = l < L && sample < samples ? fabsf(widen(first[sample * C * L + l])) : 0.0f;
      found.merge({size, l >= halo ? size : 0.0f, l < L - halo ? size : 0.0f});
    }
    return found.of_warp();
  }

  // A warp takes one part.
  __device__ void search(int block, const passes::Norm& norm, const passes::Number* dout) const {
    const int part = block * WARPS + threadIdx.x / 32, row = part / slices;
    if (part >= parts()) return;
    if (part == 0 && threadIdx.x == 0) *is_split = false;
    const int start = part % slices * SLICE, lane = threadIdx.x % 32;
    const int group = row / C, channel = row % C, together = SLICE >> width_bits;
    if (group < groups()) {
      const passes::Number* first = dout + (size_t(group) * together * C + channel) * L;
      const Largest found = together == 1 ? scan(first, start, 1, SLICE_BITS)
                                          : scan(first, 0, N - group * together, width_bits);
      if (lane == 0) largest[part] = found;
    } else {
      Range found;
#pragma unroll
      for (int i = 0; i < SLICE; i += 32) {
        const int l = start + lane + i;
        auto own = [&](const auto* array) { return l < L ? widen(array[channel * L + l]) : 0.0f; };
        found.add(own(norm.weight), own(norm.bias));
      }
      found = found.of_warp();
      if (lane == 0) ranges[part - groups() * C * slices] = found;
    }
  }

  // A warp takes one channel, of the padding too.
  __device__ void choose(int block) const {
    const int channel = block * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
    const int own = channel < C ? slices : 0;
    const Range range = Range::of_parts(ranges + channel * own, own, lane, 32).of_warp();
    Largest found;
#pragma unroll 4
    for (int i = lane; i < groups() * own; i += 32) {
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
