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

struct Share {
  int sample, first_output, first_position, columns;

  __device__ Share(const Product& p, const Tile& tile)
      : sample(tile.sample),
        first_output(tile.first_output + half_of_outputs() * 64 + warp_number() % 4 * 16),
        first_position(tile.first_position + first_column()),
        columns(min(p.L - first_position, COLUMNS)) {}
};

// Stores them as they are, in [N, L, padded(outputs)]. Eight lanes fill a sector of float32.
struct ToChannelsLast : Share {
  static constexpr int AHEAD = 0;

  using Share::Share;

  __device__ void fetch(const Product&, int) {}

  __device__ void finish(const Sums& sums, Shared&, const Product& p) const {
    const int pitch = passes::padded(p.outputs), g = threadIdx.x % 32 / 4;
    const int own = threadIdx.x % 4 * 2;
    Number* out = p.out + (size_t(sample) * p.L + first_position + own) * pitch + first_output + g;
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
  float sample_scale = 1.0f, output_scales[2] = {1.0f, 1.0f};
  Parameter biases[2];  // this lane has sums for two outputs

  __device__ size_t start(const Product& p) const {
    return (size_t(sample) * p.outputs + first_output) * p.L + first_position;
  }

  using Share::Share;

  // Starts a part of the loads, and uses none of them, so that the products need not wait.
  __device__ void fetch(const Product& p, int part) {
    if (!ADD) return;
    load(p, part);
    if (part > 0) return;
    const int row = threadIdx.x % 32;
    if (row < min(p.outputs - first_output, 16) && AHEAD < PIECES) {
      prefetch(p.residual + start(p) + row * p.L + AHEAD * PIECE,
               (columns - AHEAD * PIECE) * int(sizeof(Number)));
    }
    const bool is_scaled = IS_FLOAT32 && p.is_scaled;
    if (is_scaled) sample_scale = p.sample_scales[sample];
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int output = min(first_output + 8 * i + int(threadIdx.x % 32 / 4), p.outputs - 1);
      biases[i] = p.bias[output];
      if (is_scaled) output_scales[i] = p.output_scales[output];
    }
  }

  // Calls visit(row, k, column in the piece, offset from the start, whether it exists).
  template <class Visit>
  __device__ void for_each(const Product& p, int piece, Visit visit) const {
    const int own = threadIdx.x % 32 * LANE_POSITIONS, pitch = opaque(p.L);
    const int rows = opaque(p.outputs - first_output);
#pragma unroll
    for (int i = 0; i < 16 * PER_ROW; i++) {
      const int row = i / PER_ROW, k = i % PER_ROW, column = piece * PIECE + 32 * k;
      visit(row, k, own + 32 * k, ptrdiff_t(row * pitch + own) + column,
            row < rows && own < columns - column);
    }
  }

  __device__ void load(const Product& p, int piece) {
    const Number* from = opaque(p.residual + start(p));
    for_each(p, piece, [&](int row, int k, int, ptrdiff_t at, bool exists) {
      Numbers& to = residual[piece % AHEAD][row][k] = {};
      if (exists) to = Numbers::template load<true>(reinterpret_cast<const Numbers*>(from + at));
    });
  }

  __device__ void finish(const Sums& sums, Shared& shared, const Product& p) {
    auto& turned = shared.pieces[threadIdx.x / 32];
    Number* out = opaque(p.out + start(p));
#pragma unroll
    for (int piece = 0; piece < PIECES; piece++) {
#pragma unroll
      for (int i = 0; i < PIECE / 4; i++) {
        if (piece * PIECE + 4 * i >= COLUMNS) continue;
        const float* pair = &sums[piece * PIECE / 2 + 2 * i];
        auto branch = [&](float sum) {
          return ADD ? sum * undoing(output_scales[i % 2]) * undoing(sample_scale) +
                           widen(biases[i % 2])
                     : sum;
        };
        float* to = &turned[i % 2 * 8 + threadIdx.x % 32 / 4][i / 2 * 8 + threadIdx.x % 4 * 2];
        *reinterpret_cast<float2*>(to) = {branch(pair[0]), branch(pair[1])};
      }
      __syncwarp();  // the piece is whole
      for_each(p, piece, [&](int row, int k, int column, ptrdiff_t at, bool exists) {
        using Branch = Vector<float, LANE_POSITIONS>;
        const auto branch =
            Branch::load(reinterpret_cast<const Branch*>(&turned[row][column])).floats();
        Numbers sum = {};
        sum.store(branch.each([&](float v, int j) {
          return ADD ? v + residual[piece % AHEAD][row][k].floats().at[j] : v;
        }));
        if (exists) *reinterpret_cast<Numbers*>(out + at) = sum;
      });
      if (ADD && piece + AHEAD < PIECES) load(p, piece + AHEAD);
      __syncwarp();  // all have read it
    }
  }
};

}  // namespace course::product
