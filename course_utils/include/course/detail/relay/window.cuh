// How the relay's expanders bring a window of x into shared memory, as float16.
#pragma once

#include <course/detail/relay/layout.cuh>
#include <course/detail/scaling.cuh>
#include <course/l2_hints.cuh>

namespace course::relay {

struct Scales {
  float x = 8192.0f, hidden = 1.0f;  // the first guess fits a largest x from 2 to 8
  bool is_uneven = false;            // then both are 1, and the tile has PositionScales
};

// The most by which positions that share their scales may differ in size.
constexpr float EVEN_RATIO = 64.0f;

// Over all hidden channels. A whole warp calls it.
__device__ inline void find_bound(Shared& shared, const Plan& plan) {
  Bound all = {};
#pragma unroll 4
  for (int e = threadIdx.x % 32; e < plan.chunks * CHUNK; e += 32) {
    all = {fmaxf(all.gain, plan.bounds[e].gain), fmaxf(all.offset, plan.bounds[e].offset)};
  }
  all = {warp_max(all.gain), warp_max(all.offset)};
  if (threadIdx.x % 32 == 0) shared.bound = all;
}

// Position RUN * t + 2 * j + i becomes row 8 * j + 2 * t + i, so that wgmma gives lane t a run. The
// last eight positions keep their order. A lane has four positions, and returns the largest x that
// it has met at each.
template <bool ALIGNED, bool KEEP>
__device__ float4 convert_window(Shared& shared, const Plan& plan, const Tile& tile, float4 scale) {
  const int lane = opaque(threadIdx.x) % 32, C = plan.layer.C, L = opaque(plan.layer.L);
  const int warp = warp_number();
  if (lane >= WINDOW / 4) return {};
  const int position = tile.first_position - TAPS / 2 + 4 * lane;
  const bool is_tail = lane >= RUN;
  const int row = is_tail ? RUN / 2 * WINDOW_GROUP + 4 * (lane - RUN)
                          : lane % (RUN / 4) * 2 * WINDOW_GROUP + lane / (RUN / 4) * 2;
  const int next_pair = is_tail ? 2 : WINDOW_GROUP;
  // Places beyond the tensor repeat its edge. Zero weights, or the filter's padding, cancel them.
  auto clamped = [&](int i) { return min(max(position + i, 0), L - (ALIGNED ? 4 : 1)); };
  const float* x = opaque(plan.layer.x + tile.sample + (ALIGNED ? clamped(0) : 0));
  float4 largest = {};
#pragma unroll 1
  for (int first = 16 * warp; first < 128 * plan.halves; first += 128) {
    float4 v[16];
#pragma unroll
    for (int c = 0; c < 16; c++) {
      const float* from = x + min(first + c, C - 1) * L;
      if (ALIGNED) {
        const float4* four = reinterpret_cast<const float4*>(from);
        v[c] = KEEP ? load_to_keep(four) : __ldcg(four);
      } else {
        v[c] = {from[clamped(0)], from[clamped(1)], from[clamped(2)], from[clamped(3)]};
      }
    }
    auto word = [](float a, float b, float scale, float& largest) {
      largest = fmaxf(largest, fmaxf(fabsf(a), fabsf(b)));
      return to_f16_pair(a * scale, b * scale);
    };
#pragma unroll
    for (int p = 0; p < 2; p++) {
      Packet vectors[4];
#pragma unroll
      for (int w = 0; w < 4; w++) {
        const float4 a = v[8 * p + 2 * w], b = v[8 * p + 2 * w + 1];
        vectors[0].words[w] = word(a.x, b.x, scale.x, largest.x);
        vectors[1].words[w] = word(a.y, b.y, scale.y, largest.y);
        vectors[2].words[w] = word(a.z, b.z, scale.z, largest.z);
        vectors[3].words[w] = word(a.w, b.w, scale.w, largest.w);
      }
#pragma unroll
      for (int i = 0; i < 4; i++) {
        shared.window[first / 8 + p][row + i / 2 * next_pair + i % 2] = vectors[i];
      }
    }
  }
  return largest;
}

// Fills the tile's PositionScales from what convert_window returned, and gives this lane's scales.
// It works in the window, which has to be converted again.
__device__ inline float4 scale_each_position(Shared& shared, const Plan& plan, const Tile& tile,
                                             float4 met) {
  constexpr int WARPS = EXPANDERS / 32;
  const auto largest = reinterpret_cast<float (*)[4 * 32]>(shared.window);  // [WARPS + 1]
  const int p = opaque(threadIdx.x);
  reinterpret_cast<float4*>(largest)[p] = met;
  sync_team(1, EXPANDERS);  // every warp's are there
  PositionScales& scales = plan.scales_of(tile.number);
  if (p < 4 * 32) {
    float of_all = 0.0f;
    for (int w = 0; w < WARPS; w++) of_all = fmaxf(of_all, largest[w][p]);
    largest[WARPS][p] = of_all;
    if (p < WINDOW) scales.unscale_x[p] = undoing(float16_scale(of_all));
  }
  sync_team(1, EXPANDERS);  // and so are the largest of all
  if (p < POSITIONS) {
    float reached = 0.0f;
    for (int k = FIRST_TAP; k < END_TAP; k++) {
      // The padding repeats positions that a short filter may not reach.
      const bool exists =
          separable::is_inside(tile.first_position - TAPS / 2 + p + k, plan.layer.L);
      if (exists) reached = fmaxf(reached, largest[WARPS][p + k]);
    }
    scales.hidden[p] = float16_scale(shared.bound.gain * reached + shared.bound.offset);
  }
  const float4 own = reinterpret_cast<float4*>(largest[WARPS])[p % 32];
  sync_team(1, EXPANDERS);  // all have read before the window is written again
  return {float16_scale(own.x), float16_scale(own.y), float16_scale(own.z), float16_scale(own.w)};
}

// The largest x in the window, and a size that every position reaches in some channel.
__device__ inline float2 extremes_of_window(Shared& shared, float4 met) {
  const bool is_idle = threadIdx.x % 32 >= WINDOW / 4;
  const float least = is_idle ? INFINITY : fminf(fminf(met.x, met.y), fminf(met.z, met.w));
  const float2 own = {warp_max(max_of(met)), -warp_max(-least)};
  if (threadIdx.x % 32 == 0) shared.extremes[threadIdx.x / 32] = own;
  publish_stores();
  sync_team(1, EXPANDERS);  // those are there, and so is the window
  float2 all = {};
#pragma unroll
  for (const float2 other : shared.extremes) all = {fmaxf(all.x, other.x), fmaxf(all.y, other.y)};
  sync_team(1, EXPANDERS);  // all have read those before any writes them again
  return all;
}

// The right scale is known only when the whole window has been read. So this tries the scale of the
// tile before, and reads again if that fits badly. KEEP asks L2 to hold x for the residual.
template <bool ALIGNED, bool KEEP>
__device__ void load_window(Shared& shared, Scales& scales, const Plan& plan, const Tile& tile) {
  float4 scale = {scales.x, scales.x, scales.x, scales.x};
#pragma unroll 1
  for (bool is_again = false;; is_again = true) {
    const float4 met = convert_window<ALIGNED, KEEP>(shared, plan, tile, scale);
    const auto [largest, smallest] = extremes_of_window(shared, met);
    if (is_again) return;
    if (__any_sync(ALL_LANES, smallest * EVEN_RATIO < largest)) {
      scales = {1.0f, 1.0f, true};
      scale = scale_each_position(shared, plan, tile, met);
      continue;
    }
    scales = {scales.x, float16_scale(shared.bound.gain * largest + shared.bound.offset), false};
    const bool fits = largest * scales.x >= 16384.0f && largest * scales.x <= 65504.0f;
    if (__all_sync(ALL_LANES, fits)) return;
    scales.x = float16_scale(largest);
    scale = {scales.x, scales.x, scales.x, scales.x};
  }
}

}  // namespace course::relay
