// A convolution of any size as an implicit GEMM on Hopper: its tiles, operands and stages.
//
// A block makes OUTPUTS channels by LENGTH positions at a time, from one chunk of input channels
// after another. A window, the tile's positions and a halo, serves as many taps as the halo allows.
#pragma once

#include <course/detail/product/rows.cuh>

#ifndef TILE_OUTPUTS
#define TILE_OUTPUTS 128
#define TILE_LENGTH 256
#endif

namespace course::product {

constexpr int OUTPUTS = TILE_OUTPUTS, LENGTH = TILE_LENGTH, HALO = 64;
// A warpgroup makes 64 outputs, at all of the tile's positions or at half of them.
constexpr int COLUMNS = LENGTH * OUTPUTS / 128, PIECE = 64;

using Weights = Row[64];  // one tap of one chunk, for 64 outputs

// The tiles that would leave most of the card idle in the last wave are each split into parts.
struct Split {
  int tiles = 0, parts = 1;
  unsigned* arrivals;  // of parts, for each consumer warp of each such tile
  float4* sums;        // of each part
  int counters;

  // The counters come first, so that products of different builds can share them.
  void take(int all_tiles, int wanted_parts, Scratch& scratch) {
    const int blocks = multiprocessors();
    parts = wanted_parts, counters = blocks * CONSUMERS / 32;
    tiles = parts > 1 ? std::min(all_tiles % blocks, blocks / parts) : 0;
    scratch.take(arrivals, counters);
    scratch.take(sums, size_t(tiles) * parts * OUTPUTS * LENGTH / 4);
  }

  // A block of an earlier kernel calls it.
  __device__ void clear() const {
    for (int i = threadIdx.x; i < counters; i += blockDim.x) arrivals[i] = 0;
  }
};

struct Product {
  Batch batch;
  int inputs, outputs, K, dilation;
  Row* rows;               // the activations
  Weights* weights;        // [packed_outputs() / 64, chunks, K]
  const Parameter* bias;   // [outputs]
  const Number* residual;  // [N, outputs, L], as is `out`
  Number* out;
  // Null, unless float32 may have been scaled.
  bool* is_scaled;
  float *output_scales, *sample_scales;
  Split split;

  __host__ __device__ Chunked activations(bool in_tf32 = IS_FLOAT32) const {
    return {rows, inputs, batch, in_tf32 ? 4 : 2};
  }
  __host__ __device__ int packed_outputs() const { return parts_of(outputs, 128) * 128; }
  __host__ __device__ int tiles() const {
    return batch.sequences() * parts_of(batch.length(), LENGTH) * parts_of(outputs, OUTPUTS);
  }
  __host__ __device__ int jobs() const { return tiles() + split.tiles * (split.parts - 1); }
  __device__ bool uses_tf32() const { return IS_FLOAT32 && !(is_scaled && *is_scaled); }
  __device__ int taps_in_window() const { return HALO / dilation + 1; }

  void take_activations(Scratch& scratch) { scratch.take(rows, activations().size()); }
  void take_weights(Scratch& scratch) {
    scratch.take(weights, size_t(packed_outputs() / 64) * activations().chunks() * K);
  }

  // A block packs one output's weights as T, of which `float` is TF32. `weight` is a Conv1d's, and
  // with BACKWARDS the product is its input's gradient.
  template <class T, bool BACKWARDS = false>
  __device__ void pack(const Parameter* weight, int output, float scale = 1.0f) const {
    constexpr bool IN_TF32 = std::is_same_v<T, float>;
    using Packed = Vector<T, 16 / sizeof(T)>;
    const int C = output < outputs ? inputs : 0, count = activations(IN_TF32).chunks() * K;
    const int vector = threadIdx.x % 8, stride = BACKWARDS ? outputs * K : K;
    weight += BACKWARDS ? output * K : output * inputs * K;
#pragma unroll 2
    for (int i = threadIdx.x / 8; i < count; i += blockDim.x / 8) {
      const int first = (i / K * 8 + vector) * Packed::WIDTH;
      const int tap = BACKWARDS ? K - 1 - i % K : i % K;
      auto each = [&](float, int j) {
        const float value = first + j < C ? widen(weight[(first + j) * stride + tap]) : 0.0f;
        return IN_TF32 ? passes::operand(value) : value * scale;
      };
      Packet& to = weights[size_t(output / 64) * count + i][output % 64].at(output, vector);
      reinterpret_cast<Packed&>(to).store(Floats<Packed::WIDTH>{}.each(each));
    }
  }
};

// A block's job: a tile, or a part of its taps or chunks. Neighbouring tiles share a window, so that
// it comes from main memory once.
struct Tile {
  int sequence, first_output, first_position;
  int first_tap, end_tap, origin;  // other taps read only padding; tap 0 would start at `origin`
  int first_chunk, end_chunk;

  __device__ Tile(const Product& p, unsigned job, int chunks) : first_chunk(0), end_chunk(chunks) {
    const int whole_tiles = p.tiles() - p.split.tiles, beyond = job - whole_tiles;
    const unsigned number = beyond < 0 ? job : whole_tiles + beyond / p.split.parts;
    const unsigned across = parts_of(p.outputs, OUTPUTS),
                   along = parts_of(p.batch.length(), LENGTH);
    sequence = number / across / along;
    first_output = number % across * OUTPUTS, first_position = number / across % along * LENGTH;
    const int padding = (p.K - 1) * p.dilation / 2, L = p.batch.L;
    // The positions that it may have of any sample.
    const int first = JOINED ? 0 : first_position, last = JOINED ? L - 1 : first + LENGTH - 1;
    origin = first_position - padding;
    first_tap = parts_of(max(padding - last, 0), p.dilation);
    end_tap = min(parts_of(padding + L - first, p.dilation), p.K);
    if (beyond < 0) return;
    const int part = beyond % p.split.parts;
    auto keep_own = [&](int& first, int& end) {
      const int each = parts_of(max(end - first, 0), p.split.parts);
      first += part * each, end = min(first + each, end);
    };
    end_tap - first_tap > chunks ? keep_own(first_tap, end_tap) : keep_own(first_chunk, end_chunk);
  }
};

using Window = Row[8 + LENGTH + HALO];
using Tap = Weights[OUTPUTS / 64];

// The rings have the shared memory that `pieces` leaves, and the windows up to two thirds of it.
constexpr int RING_BYTES = 187 << 10, WINDOW_SLOTS = RING_BYTES * 2 / 3 / sizeof(Window);
using Windows = Ring<Window, WINDOW_SLOTS>;
using Taps = Ring<Tap, (RING_BYTES - WINDOW_SLOTS * sizeof(Window)) / sizeof(Tap)>;

struct Shared {
  alignas(1024) Taps taps;
  alignas(1024) Windows windows;
  alignas(16) float pieces[CONSUMERS / 32][16][PIECE + 8];  // where each warp turns its sums
};

}  // namespace course::product
