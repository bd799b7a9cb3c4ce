// A convolution's weight gradient on Hopper. It sums over the positions, so wgmma takes both
// operands transposed. A unit is one tap of one chunk of inputs.
//
// A block makes a few units by SPAN outputs, from one split of the batch's positions.
#pragma once

#include <course/detail/passes/column_sums.cuh>
#include <course/detail/passes/tile.cuh>
#include <course/detail/product/rows.cuh>

#ifndef GRADIENT_SPAN
#define GRADIENT_SPAN 128
#endif

namespace course::product::weights {

constexpr int SPAN = GRADIENT_SPAN, CHUNKS = (SPAN + 63) / 64;
constexpr int OWN_UNITS = SPAN <= 128 ? 3 : 2, UNITS = 2 * OWN_UNITS;  // up to 192 sums a thread
constexpr int STEP = 64, SLOT_ROWS = 8 + STEP;                         // a stage has STEP positions

struct Stage {
  Row outputs[CHUNKS][STEP], inputs[UNITS * SLOT_ROWS];
};

using Stages = Ring<Stage, 3>;

// One of the two operands. See channel_scales.cuh.
struct Factor {
  Chunked values, remainders;  // the second only if it is split

  __device__ void store(int sample, int position, int channel, passes::Values given,
                        const float* scales, bool is_split) const {
    if (!IS_FLOAT32) {
      values.store<Number>(sample, position, channel, given);
    } else if (is_split) {
      auto remainder = [](float value, int) { return value - widen(__float2bfloat16(value)); };
      values.store<__nv_bfloat16>(sample, position, channel, given);
      remainders.store<__nv_bfloat16>(sample, position, channel, given.each(remainder));
    } else {
      using Four = Vector<float, 4>;
      const auto own = Four::load(reinterpret_cast<const Four*>(scales + channel)).floats();
      values.store<__half>(sample, position, channel,
                           given.each([&](float value, int j) { return value * own.at[j % 4]; }));
    }
  }
};

struct Gradient {
  Batch batch;
  int C, K, dilation;
  Factor inputs, outputs;  // the activations, and the gradient of the convolution's output
  const int* has_remainders;
  int splits = 1;
  float* of_splits;  // [splits, C, padded(C) / 8, K, 8], which is near the weight's own order

  __host__ __device__ int units() const { return inputs.values.chunks() * K; }
  __host__ __device__ int tiles() const { return parts_of(units(), UNITS) * parts_of(C, SPAN); }
  __host__ __device__ int steps() const {
    return batch.sequences() * parts_of(batch.length(), STEP);
  }
  __host__ __device__ passes::Shares shares() const {
    return {of_splits, splits, C * K * passes::padded(C)};
  }

  __device__ bool uses_remainders() const { return IS_FLOAT32 && *has_remainders; }
  __device__ bool reads_only_padding(int tap) const {
    return abs(tap * dilation - (K - 1) * dilation / 2) >= batch.L;
  }

  // Splits fill the card. A block costs four steps, and a cardful of shares twelve more.
  Gradient(Batch batch, int C, int K, int dilation, Scratch& scratch)
      : batch(batch),
        C(C),
        K(K),
        dilation(dilation),
        inputs{{nullptr, C, batch, 2}, {nullptr, C, batch, 2}},
        outputs(inputs) {
    const int card = multiprocessors();
    auto time = [&](int count) {
      const long long waves = parts_of(tiles() * count, card);
      return waves * (parts_of(steps(), count) + 4) * card + 12 * tiles() * count;
    };
    for (int count = 2; count <= steps() && tiles() * count <= 4 * card; count++) {
      if (time(count) < time(splits)) splits = count;
    }
    scratch.take(of_splits, size_t(splits) * shares().columns);
  }
};

struct Tile {
  int split, first_unit, first_output, first_step, end_step;

  __device__ explicit Tile(const Gradient& g) {
    const int number = blockIdx.x % g.tiles(), across = parts_of(g.units(), UNITS);
    split = blockIdx.x / g.tiles();
    first_unit = number % across * UNITS, first_output = number / across * SPAN;
    first_step = 1ll * split * g.steps() / g.splits,
    end_step = (split + 1ll) * g.steps() / g.splits;
  }
};

// Where a unit's inputs lie in a stage. Taps of one chunk whose positions overlap share the first
// one's window.
struct Unit {
  int chunk, slot, shift, rows;  // the last three are its window's
  int first_row;                 // its own, in that slot

  // Units beyond the last repeat it, and are not stored.
  __device__ Unit(const Gradient& g, const Tile& tile, int i) {
    const int number = min(tile.first_unit + i, g.units() - 1);
    const int tap = number % g.K;
    chunk = number / g.K, slot = number - tile.first_unit;
    const bool shares = g.dilation <= STEP;
    const int before = shares ? min(tap, slot) : 0;
    const int after = shares ? min(g.K - 1 - tap, UNITS - 1 - slot) : 0;
    slot -= before;
    shift = (tap - before) * g.dilation - (g.K - 1) * g.dilation / 2;
    rows = STEP + (before + after) * g.dilation;
    first_row = lead(shift) + before * g.dilation;
  }
};

// Each of the four warps makes every fourth copy of a stage.
__device__ inline void produce(Stages& stages, Stages::Item& n, const Gradient& g,
                               const Chunked& inputs, const Chunked& outputs, const Tile& tile,
                               int warp) {
  const int L = g.batch.length(), along = parts_of(L, STEP), own = 3 - warp;
  const Unit units[] = {{g, tile, warp}, {g, tile, warp + 4}};
  const int output_chunk = min(tile.first_output / 64 + own, outputs.chunks() - 1);
  int sequence = tile.first_step / along, position = tile.first_step % along * STEP;
  for (int step = tile.first_step; step < tile.end_step; step++, n.advance()) {
    Stage& stage = stages.wait_until_empty(n);
#pragma unroll
    for (int i = 0; 4 * i < UNITS; i++) {
      const Unit& unit = units[i];
      const int slot = warp + 4 * i;
      if (slot >= UNITS) break;
      fetch_rows(stage.inputs + slot * SLOT_ROWS, inputs.plane(sequence, unit.chunk), L,
                 position + unit.shift, unit.slot == slot ? unit.rows : 0, stages.full_of(n));
    }
    if (own < CHUNKS) {
      fetch_rows(stage.outputs[own], outputs.plane(sequence, output_chunk), L, position, STEP,
                 stages.full_of(n));
    }
    position += STEP;
    if (position >= L) position = 0, sequence++;
  }
}

using Sums = float[OWN_UNITS][SPAN / 2];

template <class Type>
__device__ void multiply(Sums& sums, Stages& stages, const Gradient& g, const Tile& tile,
                         int steps) {
  const int first = warp_number() / 4 * OWN_UNITS;
  int rows[OWN_UNITS];
#pragma unroll
  for (int i = 0; i < OWN_UNITS; i++) {
    const Unit unit(g, tile, first + i);
    rows[i] = unit.slot * SLOT_ROWS + unit.first_row;
    pin(sums[i]);
  }
  Stages::Item n = 0, before = n;
#pragma unroll 1
  for (int step = 0; step < steps; step++, before = n, n.advance()) {
    const Stage& stage = stages.wait_until_full(n);
    begin_products(sums[0], sums[1], sums[OWN_UNITS - 1]);
#pragma unroll
    for (int k = 0; k < STEP / 16 * OWN_UNITS; k++) {
      const int i = k % OWN_UNITS, skip = k / OWN_UNITS * 16 * 8;
      wgmma_on<Type, true>(sums[i], swizzled(stage.inputs + rows[i], skip),
                           swizzled(stage.outputs[0], skip, STEP));
    }
    commit_products();
    wait_for_products<1>();
    if (step > 0) arrive_as_warp(stages.empty_of(before));
  }
  wait_for_products<0>(sums[0], sums[1], sums[OWN_UNITS - 1]);
}

__device__ inline void consume(Stages& stages, const Gradient& g, const Tile& tile, int terms) {
  const int first = warp_number() / 4 * OWN_UNITS,
            steps = terms * (tile.end_step - tile.first_step);
  Sums sums = {};
  if (terms > 1) {
    multiply<__nv_bfloat16>(sums, stages, g, tile, steps);
  } else {
    multiply<Operand>(sums, stages, g, tile, steps);
  }

  const int pitch = passes::padded(g.C), own = tile.first_output + threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < OWN_UNITS; i++) {
    const int unit = tile.first_unit + first + i, input = unit / g.K * 64 + row_of_sums(0);
    float* to = g.of_splits + (size_t(tile.split) * g.C + own) * g.K * pitch +
                (input / 8 * g.K + unit % g.K) * 8 + input % 8;
#pragma unroll
    for (int k = 0; k < SPAN / 2; k++) {
      const int output = k / 4 * 8 + k % 2, row = k / 2 % 2 * 8;
      if (input + row < pitch && output < g.C - own) to[(output * pitch + row) * g.K] = sums[i][k];
    }
  }
}

__global__ void __launch_bounds__(THREADS, 1) correlate(const __grid_constant__ Gradient g) {
  extern __shared__ __align__(1024) Stages stages[];
  if (threadIdx.x == 0) stages[0].set_up(UNITS + CHUNKS, CONSUMERS / 32);
  __syncthreads();  // the barriers are set up
  const Tile tile(g);
  wait_for_previous_kernel();
  const int producer = warp_number() - CONSUMERS / 32;
  // The product of the two remainders is too small to matter.
  const int terms = IS_FLOAT32 && __any_sync(ALL_LANES, g.uses_remainders()) ? 3 : 1;
  if (producer < 0) {
    grow_registers<232>();
    return consume(stages[0], g, tile, terms);
  }
  shrink_registers<40>();
  Stages::Item n = 0;
#pragma unroll 1
  for (int term = 0; term < terms; term++) {
    produce(stages[0], n, g, term == 1 ? g.inputs.remainders : g.inputs.values,
            term == 2 ? g.outputs.remainders : g.outputs.values, tile, producer);
  }
}

}  // namespace course::product::weights
