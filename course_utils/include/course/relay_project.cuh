// What a projector of the relay does: it adds up a tile's chunks, and finishes the tile.
#pragma once

#include <course/relay_layout.cuh>

namespace course::relay {

// Two halves of 64 outputs.
using Sums = float[2][POSITIONS / 2];

// One warp calls it.
__device__ inline void fetch_project(Shared& shared, const Plan& plan, unsigned n) {
  Project& slot = shared.batons.wait_until_empty(n).weights;
  if (!one_lane()) return;
  arrive_expecting(shared.batons.full_of(n), sizeof slot);
  copy_bulk(slot, plan.project[n % plan.chunks], sizeof slot, shared.batons.full_of(n));
}

// Returns what undoes the scale of the hidden values.
__device__ inline float project(Sums& sums, Shared& shared, unsigned n) {
  const Baton& baton = shared.batons.wait_until_full(n);
  const float unscale = baton.unscale;
  const Matrix a = {&baton.weights[0][warp_number() / 4 % 2 * 128], CHANNELS};
  const Matrix b = {baton.hidden[0], POSITIONS + 1};
  begin_products(sums[0], sums[1]);
#pragma unroll
  for (int p = 0; p < CHUNK / 8; p += 2) {
    wgmma(sums[0], a + p * CHANNELS, b + p * (POSITIONS + 1));
    wgmma(sums[1], a + p * CHANNELS + 64, b + p * (POSITIONS + 1));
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

// Undoes the scales, adds the bias and the residual, and stores, four positions at a time. At first
// there are few registers for x, but each store frees enough for two more loads.
template <bool ALIGNED>
__device__ void finish(const Sums& sums, float unscale, const Plan& plan, const Tile& tile) {
  constexpr int PER_ROW = POSITIONS / 16, FOURS = 4 * PER_ROW;
  const int first = tile.first_position + threadIdx.x % 4 * 4, L = afresh(plan.layer.L);
  const int first_row = afresh(threadIdx.x / WARPGROUP % 2 * 128 + row_of_sums(0));
  const size_t at = tile.sample + (first_row * L + first);
  const float* x = afresh(plan.layer.x + at);
  float* out = afresh(plan.layer.out + at);
  auto below = [&](int m) { return afresh(L) * (m / (2 * PER_ROW) * 64 + m % 2 * 8); };
  auto row = [&](int m) { return first_row + m / (2 * PER_ROW) * 64 + m % 2 * 8; };
  auto room = [&](int m) { return row(m) < plan.layer.C ? afresh(L - first) : 0; };
  float4 residuals[FOURS];
  float2 outputs[2][2];
  auto load = [&](int m) {
    const int half = m / (2 * PER_ROW), j = m / 2 % PER_ROW;
    if (j == 0) outputs[half][m % 2] = plan.outputs[row(m)];
    residuals[m] = load_four<ALIGNED, true>(x + below(m) + 16 * j, 0, room(m) - 16 * j);
  };
#ifndef LOADED
#define LOADED (m < 4 ? 4 : m < 10 ? 10 : m < 18 ? 18 : FOURS)
#endif
  auto loaded_before = [](int m) { return m < 0 ? 0 : LOADED; };
#pragma unroll
  for (int m = 0; m < FOURS; m++) {
#pragma unroll
    for (int next = 0; next < FOURS; next++) {
      if (loaded_before(m - 1) <= next && next < loaded_before(m)) load(next);
    }
    const int half = m / (2 * PER_ROW), j = m / 2 % PER_ROW;
    const float2 output = outputs[half][m % 2];
    auto branch = [&](int j, int i) {
      return sums[half][4 * j + m % 2 * 2 + i] * (output.x * unscale) + output.y;
    };
    const float4 r = residuals[m];
    store_four<ALIGNED>(out + below(m) + 16 * j, room(m) - 16 * j,
                        {branch(j, 0) + r.x, branch(j, 1) + r.y, branch(j + PER_ROW, 0) + r.z,
                         branch(j + PER_ROW, 1) + r.w});
  }
}

}  // namespace course::relay
