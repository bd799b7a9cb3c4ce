// What an expander of the relay does with chunk n: expand, filter, and hand over.
#pragma once

#include <course/detail/balance.cuh>
#include <course/detail/relay/window.cuh>

namespace course::relay {

// Two hidden channels, each with a run and two positions of the window's tail.
using Wide = float[WINDOW / 2];

// The constants of those two channels. Four lanes have the same two, so each holds a quarter.
struct Constants {
  float held[2][CONSTANTS / 4];

  __device__ Constants(const Plan& plan, int chunk) {
    const float* first = plan.constants[chunk * CHUNK + row_of_sums(0)] + threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < 6; i++) held[i / 3][i % 3] = first[i / 3 * 8 * CONSTANTS + i % 3 * 4];
  }

  __device__ float of(int h, int k) const {
    return __shfl_sync(ALL_LANES, held[h][k / 4], k % 4, 4);
  }
};

// One warp calls it, to fill the slot of item n with the weights of that chunk.
__device__ inline void fetch_pointwise(Shared& shared, const Plan& plan, unsigned n, int chunk) {
  Pointwise& slot = shared.pointwise.wait_until_empty(n);
  if (!one_lane()) return;
  if (chunk == KEPT) return arrive(shared.pointwise.full_of(n));
  const int bytes = plan.halves * sizeof slot / 2;
  arrive_expecting(shared.pointwise.full_of(n), bytes);
  copy_bulk(slot, plan.pointwise[chunk], bytes, shared.pointwise.full_of(n));
}

// Returns once the first product of chunk n - 1 has ended, which frees the slot of chunk n + 1.
__device__ inline void wait_for_previous_chunk(Shared& shared, unsigned n) {
  shared.pointwise.wait_until_empty(n + 1);
}

__device__ inline void expand(Wide& wide, Shared& shared, const Plan& plan, unsigned n) {
  const Pointwise& weights = shared.pointwise.wait_until_full(n);
  for (int half = 0; half < plan.halves; half++) {
    const Matrix a = {weights[16 * half], CHUNK};
    const Matrix b = {shared.window[16 * half], WINDOW_PITCH, WINDOW_GROUP};
    begin_products(wide);
#pragma unroll
    for (int p = 0; p < 16; p += 2) wgmma(wide, a + p * CHUNK, b + p * WINDOW_PITCH);
    commit_products();
  }
  wait_for_products<0>(wide);
  arrive_as_warp(shared.pointwise.empty_of(n));
}

// Leaves the filtered and activated runs in the place of the expanded ones. Every instruction here
// counts, because a warp of back-to-back FMAs slows a wgmma beside it several times over.
template <float activation(float)>
__device__ void filter(Wide& wide, const Constants& constants, Scales scales, const Plan& plan,
                       const Tile& tile) {
  const int t = threadIdx.x % 4, start = tile.first_position - TAPS / 2;
  const float unscale_x = undoing(scales.x);
  float unscale[2], before[2];
#pragma unroll
  for (int h = 0; h < 2; h++) {
    unscale[h] = unscale_in(constants.of(h, UNSCALE)) * unscale_x;
    before[h] = constants.of(h, POINTWISE_BIAS);
  }
  if (scales.is_uneven) {
    const float* each = plan.scales_of(opaque(tile.number)).unscale_x;
    const float *run = each + RUN * t, *tail = each + POSITIONS + 2 * t;
#pragma unroll
    for (int n = 0; n < WINDOW / 2; n++) {
      const int i = n / 4 * 2 + n % 2;
      wide[n] *= unscale[n / 2 % 2] * (i < RUN ? run[i] : tail[i - RUN]);
    }
    unscale[0] = unscale[1] = 1.0f;
  }
  // Normally the scale and the pointwise bias are folded into the filter's taps and bias. At a
  // sample's edge they are applied here instead, because the padding must stay zero.
  if (start < 0 || start + WINDOW > plan.layer.L) {
    const int run = opaque(start + RUN * t), tail = opaque(start + POSITIONS + 2 * t);
#pragma unroll
    for (int n = 0; n < WINDOW / 2; n++) {
      const int h = n / 2 % 2, i = n / 4 * 2 + n % 2, position = i < RUN ? run + i : tail + i - RUN;
      wide[n] =
          separable::is_inside(position, plan.layer.L) ? wide[n] * unscale[h] + before[h] : 0.0f;
    }
    unscale[0] = unscale[1] = 1.0f, before[0] = before[1] = 0.0f;
  }
#pragma unroll
  for (int h = 0; h < 2; h++) {
    auto own = [&](int i) -> float& { return wide[i / 2 * 4 + 2 * h + i % 2]; };
    float halo[TAPS - 1], taps[TAPS];
#pragma unroll
    for (int i = 0; i < END_TAP - 1; i++) {
      const float next = __shfl_down_sync(ALL_LANES, own(i), 1, 4);
      const float tail = __shfl_sync(ALL_LANES, own(RUN + i % 2), i / 2, 4);
      halo[i] = t < 3 ? next : tail;
    }
    const float scale = fminf(scales.hidden * balance_in(constants.of(h, UNSCALE)), FLT_MAX);
    float bias = constants.of(h, DEPTHWISE_BIAS);
#pragma unroll
    for (int k = FIRST_TAP; k < END_TAP; k++) {
      const float tap = constants.of(h, k);
      taps[k] = tap * unscale[h];
      bias += tap * before[h];
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      float sum = bias;
#pragma unroll
      for (int k = FIRST_TAP; k < END_TAP; k++) {
        sum += taps[k] * (i + k < RUN ? own(i + k) : halo[i + k - RUN]);
      }
      own(i) = activation(sum) * scale;
    }
  }
  if (scales.is_uneven) {
    const float* run = plan.scales_of(opaque(tile.number)).hidden + RUN * t;
#pragma unroll
    for (int n = 0; n < 2 * RUN; n++) wide[n] *= run[n / 4 * 2 + n % 2];
  }
}

// Positions 4 * q + i and 4 * q + 2 + i become rows 2 * q + i of the first and the second half, so
// that wgmma gives a projector four consecutive ones.
__device__ inline void hand_over(const Wide& wide, Shared& shared, Scales scales, unsigned n) {
  ProjectStage& stage = shared.project.wait_until_empty(n);
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  Packet* rows = stage.hidden[threadIdx.x / 32 % 4 * 2 + g / 4] + RUN / 2 * t;
#pragma unroll
  for (int i = 0; i < RUN; i++) {
    rows[i / 2 % 2 * (POSITIONS / 2) + i / 4 * 2 + i % 2].words[g % 4] =
        to_f16_pair(wide[i / 2 * 4 + i % 2], wide[i / 2 * 4 + 2 + i % 2]);
  }
  if (threadIdx.x % WARPGROUP == 0) {
    stage.unscale = scales.is_uneven ? UNEVEN : undoing(scales.hidden);
  }
  publish_stores();
  arrive_as_warp(shared.project.full_of(n));
}

}  // namespace course::relay
