// A convolution's weight gradient on Hopper. It sums over the positions, so wgmma takes both
// operands transposed. A unit is one tap of one chunk of inputs.
//
// A block makes a few units by SPAN outputs, from one split of the batch's positions.
#pragma once

#include <course/detail/passes/column_sums.cuh>
#include <course/detail/passes/tile.cuh>
#include <course/detail/product/rows.cuh>

#ifndef GRADIENT_SPAN
#define GRADIENT_SPAN 256
#endif

namespace course::product::weights {

constexpr int SPAN = GRADIENT_SPAN, OWN_UNITS = SPAN == 256 ? 1 : 2, UNITS = 2 * OWN_UNITS;
constexpr int STEP = 64, COPIES = UNITS + SPAN / 64;  // the positions and the copies of a stage

struct Stage {
  Row outputs[SPAN / 64][STEP], inputs[UNITS][8 + STEP];
};

using Stages = Ring<Stage, 4>;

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
  int N, C, K, dilation;
  Factor inputs, outputs;  // the activations, and the gradient of the convolution's output
  const int* has_remainders;
  int splits = 1;
  float* of_splits;  // [splits, C, K, padded(C)]

  __host__ __device__ int units() const { return inputs.values.chunks() * K; }
  __host__ __device__ int tiles() const { return parts_of(units(), UNITS) * parts_of(C, SPAN); }
  __host__ __device__ int steps() const { return N * parts_of(inputs.values.L, STEP); }
  __host__ __device__ passes::Shares shares() const {
    return {of_splits, splits, C * K * passes::padded(C)};
  }

  __device__ bool uses_remainders() const { return IS_FLOAT32 && *has_remainders; }

  // Splits fill the card, and each costs about as much as ten steps.
  Gradient(int N, int C, int L, int K, int dilation, Scratch& scratch)
      : N(N),
        C(C),
        K(K),
        dilation(dilation),
        inputs{{nullptr, C, L, 2}, {nullptr, C, L, 2}},
        outputs(inputs) {
    const int card = multiprocessors();
    auto time = [&](int count) {
      return 1ll * parts_of(tiles() * count, card) * (parts_of(steps(), count) + 10);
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

  // Units and chunks beyond the last repeat it, and are not stored.
  __device__ int unit(const Gradient& g, int i) const { return min(first_unit + i, g.units() - 1); }
  __device__ int shift(const Gradient& g, int i) const {
    return unit(g, i) % g.K * g.dilation - (g.K - 1) * g.dilation / 2;
  }
};

// Each of the four warps makes up to two of a stage's copies.
__device__ inline void produce(Stages& stages, Stages::Item& n, const Gradient& g,
                               const Chunked& inputs, const Chunked& outputs, const Tile& tile,
                               int warp) {
  const int L = inputs.L, along = parts_of(L, STEP);
  const int chunk = tile.unit(g, warp) / g.K, shift = tile.shift(g, warp), own = 3 - warp;
  const int output_chunk = min(tile.first_output / 64 + own, outputs.chunks() - 1);
  int sample = tile.first_step / along, position = tile.first_step % along * STEP;
  for (int step = tile.first_step; step < tile.end_step; step++, n.advance()) {
    Stage& stage = stages.wait_until_empty(n);
    if (warp < UNITS) {
      fetch_rows(stage.inputs[warp], inputs.plane(sample, chunk), L, position + shift, STEP,
                 stages.full_of(n));
    }
    if (own < SPAN / 64) {
      fetch_rows(stage.outputs[own], outputs.plane(sample, output_chunk), L, position, STEP,
                 stages.full_of(n));
    }
    position += STEP;
    if (position >= L) position = 0, sample++;
  }
}

using Sums = float[OWN_UNITS][SPAN / 2];

template <class Type>
__device__ void multiply(Sums& sums, Stages& stages, const Gradient& g, const Tile& tile,
                         int steps) {
  const int first = warp_number() / 4 * OWN_UNITS;
  int leads[OWN_UNITS];
#pragma unroll
  for (int i = 0; i < OWN_UNITS; i++) leads[i] = lead(tile.shift(g, first + i)), pin(sums[i]);
  Stages::Item n = 0, before = n;
#pragma unroll 1
  for (int step = 0; step < steps; step++, before = n, n.advance()) {
    const Stage& stage = stages.wait_until_full(n);
    begin_products(sums[0], sums[OWN_UNITS - 1]);
#pragma unroll
    for (int k = 0; k < STEP / 16 * OWN_UNITS; k++) {
      const int i = k % OWN_UNITS, skip = k / OWN_UNITS * 16 * 8;
      wgmma_on<Type, true>(sums[i], swizzled(stage.inputs[first + i] + leads[i], skip),
                           swizzled(stage.outputs[0], skip, STEP));
    }
    commit_products();
    wait_for_products<1>();
    if (step > 0) arrive_as_warp(stages.empty_of(before));
  }
  wait_for_products<0>(sums[0], sums[OWN_UNITS - 1]);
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
    float* to = g.of_splits + ((size_t(tile.split) * g.C + own) * g.K + unit % g.K) * pitch + input;
#pragma unroll
    for (int k = 0; k < SPAN / 2; k++) {
      const int output = k / 4 * 8 + k % 2, row = k / 2 % 2 * 8;
      if (input + row < pitch && output < g.C - own) to[output * g.K * pitch + row] = sums[i][k];
    }
  }
}

__global__ void __launch_bounds__(THREADS, 1) correlate(const __grid_constant__ Gradient g) {
  extern __shared__ __align__(1024) Stages stages[];
  if (threadIdx.x == 0) stages[0].set_up(COPIES, CONSUMERS / 32);
  __syncthreads();  // the barriers are set up
  const Tile tile(g);
  wait_for_previous_kernel();
  const int producer = warp_number() - CONSUMERS / 32;
  // The product of the two remainders is too small to matter.
  const int terms = IS_FLOAT32 && __any_sync(ALL_LANES, g.uses_remainders()) ? 3 : 1;
  if (producer < 0) return consume(stages[0], g, tile, terms);
  Stages::Item n = 0;
#pragma unroll 1
  for (int term = 0; term < terms; term++) {
    produce(stages[0], n, g, term == 1 ? g.inputs.remainders : g.inputs.values,
            term == 2 ? g.outputs.remainders : g.outputs.values, tile, producer);
  }
}

}  // namespace course::product::weights
