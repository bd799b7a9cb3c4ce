// What a consumer warp does with its sums, which are of 16 outputs at COLUMNS positions.
#pragma once

#include <algorithm>
#include <course/detail/product/layout.cuh>
#include <course/detail/scaling.cuh>
#include <course/l2_hints.cuh>

#ifndef LANE_POSITIONS
#define LANE_POSITIONS 1  // are loaded or stored together, and must divide L
#endif

namespace course::product {

using Sums = float[COLUMNS / 2];

__device__ inline int half_of_outputs() { return OUTPUTS == 128 ? warp_number() / 4 : 0; }
__device__ inline int first_column() { return OUTPUTS == 128 ? 0 : warp_number() / 4 * COLUMNS; }

// The warp that is the last to finish its part of a split tile adds up all the parts, always in the
// same order. The others get false, so none has to wait.
__device__ inline bool make_whole(Sums& sums, const Product& p, int job) {
  constexpr int VECTORS = COLUMNS / 8;
  const int beyond = job - (p.tiles() - p.split.tiles), parts = p.split.parts;
  if (beyond < 0) return true;
  auto of_part = [&](int number) {
    return p.split.sums + number * VECTORS * CONSUMERS + threadIdx.x;
  };
  float4* own = of_part(beyond);
#pragma unroll
  for (int i = 0; i < VECTORS; i++) {
    __stcg(own + i * CONSUMERS, {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]});
  }
  __syncwarp();
  unsigned earlier = 0;
  if (threadIdx.x % 32 == 0) {
    __threadfence();
    // It goes back to zero, for the next product.
    earlier = atomicInc(p.split.arrivals + beyond / parts * (CONSUMERS / 32) + threadIdx.x / 32,
                        parts - 1);
    __threadfence();
  }
  __syncwarp();
  if (__shfl_sync(ALL_LANES, earlier, 0) < parts - 1) return false;
  for (float& sum : sums) sum = 0.0f;
#pragma unroll(VECTORS <= 8 ? 4 : 1)
  for (int part = 0; part < parts; part++) {
    const float4* from = of_part(beyond / parts * parts + part);
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
      const float4 v = __ldcg(from + i * CONSUMERS);
      sums[4 * i] += v.x, sums[4 * i + 1] += v.y, sums[4 * i + 2] += v.z, sums[4 * i + 3] += v.w;
    }
  }
  return true;
}

struct Share {
  int sequence, first_output, first_position, columns;

  __device__ Share(const Product& p, const Tile& tile)
      : sequence(tile.sequence),
        first_output(tile.first_output + half_of_outputs() * 64 + warp_number() % 4 * 16),
        first_position(tile.first_position + first_column()),
        columns(min(p.batch.length() - first_position, COLUMNS)) {}
};

// Stores them as they are, in [N, L, padded(outputs)], from a batch without gaps. Eight lanes fill
// a sector of float32.
struct ToChannelsLast : Share {
  static constexpr int AHEAD = 0;

  using Share::Share;

  __device__ void fetch(const Product&, int) {}

  __device__ void finish(const Sums& sums, Shared&, const Product& p) const {
    const int pitch = passes::padded(p.outputs), g = threadIdx.x % 32 / 4;
    const int own = threadIdx.x % 4 * 2;
    const size_t position = size_t(sequence) * p.batch.L + first_position + own;
    Number* out = p.out + position * pitch + first_output + g;
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++) {
      const int column = i / 4 * 8 + i % 2, row = i / 2 % 2 * 8;
      if (first_output + row < pitch && column < columns - own) {
        narrow(out[column * pitch + row], sums[i]);
      }
    }
  }
};

// Turns the sums in pieces, so that its lanes lie along the positions. With ADD, it undoes any
// scales, and adds the bias and the residual.
template <bool ADD>
struct ToChannelsFirst : Share {
  using Numbers = Vector<Number, LANE_POSITIONS>;
  static constexpr int PER_ROW = PIECE / 32 / LANE_POSITIONS,
                       PIECES = (COLUMNS + PIECE - 1) / PIECE;
  // Pieces of the residual that are loaded ahead, into 64 registers.
  static constexpr int AHEAD =
      std::min(PIECES, sizeof(Numbers) == 4 && LANE_POSITIONS == 2 ? 4 : 2);

  Numbers residual[AHEAD][16][PER_ROW];
  float sample_scales[AHEAD][PER_ROW], output_scales[2] = {1.0f, 1.0f};
  Parameter biases[2];  // this lane has sums for two outputs

  using Share::Share;

  struct Column {
    int sample, left;  // positions from it to the end of its sample; none if it is in none
    size_t start;      // of its first output, in [N, outputs, L]
  };

  __device__ Column column_at(const Product& p, int column) const {
    const unsigned row = first_position + column, pitch = p.batch.pitch();
    const int sample = JOINED ? row / pitch : sequence, position = JOINED ? row % pitch : row;
    return {sample, min(p.batch.L - position, columns - column),
            (size_t(sample) * p.outputs + first_output) * p.batch.L + position};
  }

  // A lane has PER_ROW columns of a piece, or pairs of them.
  __device__ static int own_column(int k) { return threadIdx.x % 32 * LANE_POSITIONS + 32 * k; }

  // Starts a part of the loads, and uses none of them, so that the products need not wait.
  __device__ void fetch(const Product& p, int part) {
    if (!ADD) return;
    load(p, part);
    if (part > 0) return;
    const int row = threadIdx.x % 32;
    if (row < min(p.outputs - first_output, 16) && AHEAD < PIECES) {
      const Column rest = column_at(p, AHEAD * PIECE);
      prefetch(p.residual + rest.start + row * p.batch.L, rest.left * int(sizeof(Number)));
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int output = min(first_output + 8 * i + int(threadIdx.x % 32 / 4), p.outputs - 1);
      biases[i] = p.bias[output];
      if (IS_FLOAT32 && p.is_scaled) output_scales[i] = p.output_scales[output];
    }
  }

  // Calls visit(row, its place in the array, whether it exists).
  template <class T, class Visit>
  __device__ void for_each_row(const Product& p, T* array, const Column& column,
                               Visit visit) const {
    const int pitch = opaque(p.batch.L), rows = opaque(p.outputs - first_output);
    array = opaque(array + column.start);
#pragma unroll
    for (int row = 0; row < 16; row++)
      visit(row, array + row * pitch, row < rows && column.left > 0);
  }

  __device__ void load(const Product& p, int piece) {
#pragma unroll
    for (int k = 0; k < PER_ROW; k++) {
      const Column column = column_at(p, piece * PIECE + own_column(k));
      const bool is_scaled = IS_FLOAT32 && p.is_scaled && column.left > 0;
      sample_scales[piece % AHEAD][k] = is_scaled ? p.sample_scales[column.sample] : 1.0f;
      for_each_row(p, p.residual, column, [&](int row, const Number* from, bool exists) {
        Numbers& to = residual[piece % AHEAD][row][k] = {};
        if (exists) to = Numbers::template load<true>(reinterpret_cast<const Numbers*>(from));
      });
    }
  }

  __device__ void finish(const Sums& sums, Shared& shared, const Product& p) {
    auto& turned = shared.pieces[threadIdx.x / 32];
    const int own_row = threadIdx.x % 32 / 4;
    if (ADD && threadIdx.x % 4 < 2) {
      turned[own_row + threadIdx.x % 2 * 8][PIECE] = widen(threadIdx.x % 2 ? biases[1] : biases[0]);
    }
#pragma unroll
    for (int piece = 0; piece < PIECES; piece++) {
#pragma unroll
      for (int i = 0; i < PIECE / 4; i++) {
        if (piece * PIECE + 4 * i >= COLUMNS) continue;
        const float *pair = &sums[piece * PIECE / 2 + 2 * i],
                    unscale = undoing(output_scales[i % 2]);
        float* to = &turned[i % 2 * 8 + own_row][i / 2 * 8 + threadIdx.x % 4 * 2];
        *reinterpret_cast<float2*>(to) = {pair[0] * unscale, pair[1] * unscale};
      }
      __syncwarp();  // the piece is whole
#pragma unroll
      for (int k = 0; k < PER_ROW; k++) {
        const Column column = column_at(p, piece * PIECE + own_column(k));
        for_each_row(p, p.out, column, [&](int row, Number* to, bool exists) {
          using Branch = Vector<float, LANE_POSITIONS>;
          const Branch* branch = reinterpret_cast<const Branch*>(&turned[row][own_column(k)]);
          Numbers sum = {};
          sum.store(Branch::load(branch).floats().each([&](float v, int j) {
            if (!ADD) return v;
            v = v * undoing(sample_scales[piece % AHEAD][k]) + turned[row][PIECE];
            return v + residual[piece % AHEAD][row][k].floats().at[j];
          }));
          if (exists) *reinterpret_cast<Numbers*>(to) = sum;
        });
      }
      if (ADD && piece + AHEAD < PIECES) load(p, piece + AHEAD);
      __syncwarp();  // all have read it
    }
  }
};

}  // namespace course::product
