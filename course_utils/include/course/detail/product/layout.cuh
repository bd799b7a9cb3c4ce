// A convolution of any size as an implicit GEMM on Hopper: its tiles, operands and stages.
//
// A block makes OUTPUTS channels by LENGTH positions at a time. A chunk is 128 bytes of input
// channels. Its window, the tile's positions and a halo, serves as many taps as the halo allows.
#pragma once

#include <course/detail/passes/numbers.cuh>
#include <course/detail/scratch.cuh>
#include <course/detail/wgmma_types.cuh>
#include <course/ring.cuh>
#include <course/slices.cuh>

#ifndef TILE_OUTPUTS
#define TILE_OUTPUTS 128
#define TILE_LENGTH 256
#endif

namespace course::product {

using passes::Number;
using passes::padded;
using passes::Parameter;

constexpr int OUTPUTS = TILE_OUTPUTS, LENGTH = TILE_LENGTH, HALO = 64;
constexpr int CONSUMERS = 2 * WARPGROUP, THREADS = CONSUMERS + WARPGROUP;
// A warpgroup makes 64 outputs, at all of the tile's positions or at half of them.
constexpr int COLUMNS = LENGTH * OUTPUTS / 128, PIECE = 64;

// float32 is multiplied as TF32, or as float16 where it has been scaled.
constexpr bool IS_FLOAT32 = sizeof(Number) == 4;
using Operand = std::conditional_t<IS_FLOAT32, __half, Number>;

// Rows of one chunk, as `swizzled` describes them.
template <int ROWS>
struct Chunk {
  Packet rows[ROWS][8];

  __device__ Packet& at(int row, int vector) { return rows[row][vector ^ row % 8]; }
};

struct Product {
  int N, L, inputs, outputs, K, dilation;
  const void* activations;  // [N, L, padded(inputs)]
  const Parameter* bias;    // [outputs]
  const Number* residual;   // [N, outputs, L], as is `out`
  Number* out;
  Chunk<64>* weights;  // [packed_outputs() / 64, chunks, K]
  // Null, unless float32 may have been scaled.
  bool* is_scaled;
  float *output_scales, *sample_scales;

  __host__ __device__ int packed_outputs() const { return parts_of(outputs, 128) * 128; }
  __host__ __device__ int vectors(bool in_tf32) const { return padded(inputs) / (in_tf32 ? 4 : 8); }
  __host__ __device__ int chunks(bool in_tf32) const { return parts_of(vectors(in_tf32), 8); }
  __host__ __device__ int tiles() const {
    return N * parts_of(L, LENGTH) * parts_of(outputs, OUTPUTS);
  }
  __device__ bool uses_tf32() const { return IS_FLOAT32 && !(is_scaled && *is_scaled); }
  __device__ int taps_in_window() const { return HALO / dilation + 1; }

  void take_weights(Scratch& scratch) {
    scratch.take(weights, size_t(packed_outputs() / 64) * chunks(IS_FLOAT32) * K);
  }

  // A block packs one output's row of `weight`, which is [outputs, inputs, K]. `float` is TF32.
  template <class T>
  __device__ void pack(const Parameter* weight, int output, float scale = 1.0f) const {
    constexpr bool IN_TF32 = std::is_same_v<T, float>;
    using Packed = Vector<T, 16 / sizeof(T)>;
    const int C = output < outputs ? inputs : 0, count = chunks(IN_TF32) * K,
              vector = threadIdx.x % 8;
    weight += size_t(output) * C * K;
#pragma unroll 2
    for (int i = threadIdx.x / 8; i < count; i += blockDim.x / 8) {
      const int first = (i / K * 8 + vector) * Packed::WIDTH, tap = i % K;
      auto each = [&](float, int j) {
        const float value = first + j < C ? widen(weight[(first + j) * K + tap]) : 0.0f;
        return IN_TF32 ? passes::operand(value) : value * scale;
      };
      Packet& to = weights[size_t(output / 64) * count + i].at(output % 64, vector);
      reinterpret_cast<Packed&>(to).store(Floats<Packed::WIDTH>{}.each(each));
    }
  }
};

// Neighbouring tiles share a window, so that it comes from main memory once.
struct Tile {
  int sample, first_output, first_position;
  int first_tap, end_tap, origin;  // other taps read only padding; tap 0 would start at `origin`

  __device__ Tile(const Product& p, unsigned number) {
    const unsigned across = parts_of(p.outputs, OUTPUTS), along = parts_of(p.L, LENGTH);
    sample = number / across / along;
    first_output = number % across * OUTPUTS, first_position = number / across % along * LENGTH;
    origin = first_position - (p.K - 1) * p.dilation / 2;
    first_tap = parts_of(max(1 - LENGTH - origin, 0), p.dilation);
    end_tap = min(parts_of(p.L - origin, p.dilation), p.K);
  }
};

using Windows = Ring<Chunk<LENGTH + HALO>, 3>;
using Taps = Ring<Chunk<64>[OUTPUTS / 64], (LENGTH == 256 ? 4 : 7) * 128 / OUTPUTS>;

struct Shared {
  alignas(1024) Taps taps;
  alignas(1024) Windows windows;
  alignas(16) float pieces[CONSUMERS / 32][16][PIECE + 8];  // where each warp turns its sums
};

}  // namespace course::product
