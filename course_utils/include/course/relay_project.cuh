// What a projector of the relay does: it adds up a tile's chunks, and finishes the tile.
#pragma once

#include <course/relay_layout.cuh>

namespace course::relay {

// Two halves of 64 outputs.
using Sums = float[2][POSITIONS / 2];

// One thread calls it.
__device__ inline void fetch_project(Shared& shared, const Plan& plan, unsigned n) {
  Project& slot = shared.batons.wait_until_empty(n).weights;
  arrive_expecting(shared.batons.full_of(n), sizeof slot);
  copy_bulk(slot, plan.project[n % plan.chunks], sizeof slot, shared.batons.full_of(n));
}

__device__ inline int first_output() { return threadIdx.x / WARPGROUP % 2 * 128; }

// Returns what undoes the scale of the hidden values.
__device__ inline float project(Sums& sums, Shared& shared, unsigned n) {
  const Baton& baton = shared.batons.wait_until_full(n);
  const float unscale = baton.unscale;
  begin_products(sums[0], sums[1]);
#pragma unroll
  for (int p = 0; p < CHUNK / 8; p += 2) {
    const Matrix hidden = {baton.hidden[p], POSITIONS + 1};
    wgmma(sums[0], {&baton.weights[p][first_output()], CHANNELS}, hidden);
    wgmma(sums[1], {&baton.weights[p][first_output() + 64], CHANNELS}, hidden);
  }
  commit_products();
  wait_for_products<0>(sums[0], sums[1]);
  arrive_as_warp(shared.batons.empty_of(n));
  return unscale;
}

// Brings a tile's window into L2, a channel for each projector.
__device__ inline void prefetch_window(const Plan& plan, const Tile& tile) {
  const int c = threadIdx.x % CHANNELS, L = plan.layer.L;
  if (c >= plan.layer.C) return;
  const float* row = plan.layer.x + tile.sample + c * L;
#ifdef BULK_PREFETCH
  const int from = max(tile.first_position - 4, 0), to = min(tile.first_position + 116, L);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(row + from), "r"(4 * (to - from)));
#else
#pragma unroll
  for (int i = 0; i < 5; i++) {
    prefetch(row + min(max(tile.first_position - TAPS / 2 + min(32 * i, WINDOW - 1), 0), L - 1));
  }
#endif
}

// Undoes the scales, adds the bias and the residual, and stores. There are registers for only one
// row of x at first, and for more as the sums go.
template <bool ALIGNED>
__device__ void finish(const Sums& sums, float unscale, const Plan& plan, const Tile& tile) {
  constexpr int FOURS = POSITIONS / 16;
  const Layer& layer = plan.layer;
  const int first = tile.first_position + threadIdx.x % 4 * 4;
  float4 x[4][FOURS];
  float2 outputs[4];
  auto output = [](int r) { return first_output() + row_of_sums(r); };
  auto length = [&](int r) { return output(r) < layer.C ? layer.L : 0; };
  auto load = [&](int r) {
    const float* row = layer.x + tile.sample + output(r) * layer.L;
    outputs[r] = plan.outputs[output(r)];
#pragma unroll
    for (int j = 0; j < FOURS; j++) x[r][j] = load_four<ALIGNED, true>(row, first + 16 * j, length(r));
  };
  auto store = [&](int r) {
    float* row = layer.out + tile.sample + output(r) * layer.L;
    const float both = outputs[r].x * unscale;
    auto branch = [&](int j, int i) { return sums[r / 2][4 * j + r % 2 * 2 + i] * both + outputs[r].y; };
#pragma unroll
    for (int j = 0; j < FOURS; j++) {
      store_four<ALIGNED>(row, first + 16 * j, length(r),
                          {branch(j, 0) + x[r][j].x, branch(j, 1) + x[r][j].y,
                           branch(j + FOURS, 0) + x[r][j].z, branch(j + FOURS, 1) + x[r][j].w});
    }
  };
  load(0), store(0);
  load(1), load(2), store(1);
  load(3), store(2), store(3);
}

}  // namespace course::relay
