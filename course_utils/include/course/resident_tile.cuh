// How a worker of the resident kernel moves and measures its share of the tile of x.
#pragma once

#include <course/resident_layout.cuh>

namespace course::resident {

// A warp owns the 32 channels that it has sums for, and moves them 32 positions at a time.
using Share = float[4][32];

__device__ inline int first_own() { return threadIdx.x / WARPGROUP * 128 + threadIdx.x / 32 % 4 * 16; }
__device__ constexpr int beyond_first(int i) { return i / 16 * 64 + i % 16; }
__device__ inline int own_channel(int i) { return first_own() + beyond_first(i); }

// Calls visit(k, i, where that value lies in x and out, whether it exists).
template <class Visit>
__device__ void for_each_own(const Tower& tower, Visit visit) {
  const int position = tower.my_tile() * POSITIONS + threadIdx.x % 32;
  const int L = afresh(tower.L), channels = afresh(tower.C - first_own());
#pragma unroll
  for (int i = 0; i < 32; i++) {
    const int at = first_own() * L + position + beyond_first(i) * L;
#pragma unroll
    for (int k = 0; k < 4; k++) visit(k, i, at, beyond_first(i) < channels && position + 32 * k < L);
  }
}

__device__ inline void load(Share& share, const Tower& tower, int sample) {
  const float* x = tower.x + size_t(sample) * tower.C * tower.L;
  for_each_own(tower, [&](int k, int i, int at, bool exists) {
    share[k][i] = exists ? __ldcs(x + at + 32 * k) : 0.0f;
  });
}

__device__ inline void keep(Shared& shared, const Share& share) {
#pragma unroll
  for (int n = 0; n < 128; n++) {
    shared.x[own_channel(n / 4)][n % 4 * 32 + threadIdx.x % 32] = share[n % 4][n / 4];
  }
}

__device__ inline void store(const Shared& shared, const Tower& tower, int sample) {
  float* out = tower.out + size_t(sample) * tower.C * tower.L;
  for_each_own(tower, [&](int k, int i, int at, bool exists) {
    const float value = shared.x[own_channel(i)][32 * k + threadIdx.x % 32];
    if (exists) __stcs(out + at + 32 * k, value);
  });
}

// Gives the herald the moments of a warp's values. share[k][i] counts if has_k(k) and has_i(i).
template <class HasK, class HasI>
__device__ void report(Shared& shared, const Share& share, HasK has_k, HasI has_i) {
  auto total = [&](auto term) {
    float sums[4] = {}, sum = 0.0f;
#pragma unroll
    for (int n = 0; n < 128; n++) {
      if (has_i(n / 4)) sums[n % 4] += term(share[n % 4][n / 4]);
    }
#pragma unroll
    for (int k = 0; k < 4; k++) sum += has_k(k) ? sums[k] : 0.0f;
    return warp_sum(sum);
  };
  const float count = total([](float) { return 1.0f; });
  const float mean = total([](float v) { return v; }) / fmaxf(count, 1.0f);
  const float m2 = total([&](float v) { return (v - mean) * (v - mean); });
  if (threadIdx.x % 32 == 0) shared.parts[threadIdx.x / 32] = {count, mean, m2};
  arrive_as_warp(shared.measured);
}

// Swaps the finished sample, if there is one, for the next. The moments go first, so that the crew
// exchanges them while the stores drain.
__device__ inline void change_sample(Shared& shared, const Tower& tower, int round) {
  Share share;
  load(share, tower, tower.sample_of(round));
  const int room = tower.L - tower.my_tile() * POSITIONS - threadIdx.x % 32;
  const int channels = afresh(tower.C - first_own());
  report(
      shared, share, [&](int k) { return 32 * k < room; },
      [&](int i) { return beyond_first(i) < channels; });
  if (round > 0) store(shared, tower, tower.sample_of(round - 1));
  keep(shared, share);
  sync_team(1, WORKERS);
}

}  // namespace course::resident
