// What the two working warpgroups of the resident kernel do in a round.
//
// The loops are only partly unrolled. On an H100, a loop of 160 KB of code runs three times as
// slowly as one of 96 KB.
#pragma once

#include <course/detail/resident/tile.cuh>
#include <course/lean_gelu.cuh>

namespace course::resident {

using Sums = float[2][POSITIONS / 2];

// The accumulators are idle during `activate`, so their registers prefetch the norm's parameters
// for this many k-steps.
constexpr int AHEAD = 8;

// The rare case of `activate`, with no prefetching.
__device__ inline void activate_in_tf32(Shared& shared, const Tower& tower,
                                        const NormParameters* norms) {
  const int half = threadIdx.x / POSITIONS, position = threadIdx.x % POSITIONS;
  Packet* to = tower.group_activations() + tower.my_tile() * POSITIONS + position;
#pragma unroll 1
  for (int k_step = 0; k_step < tower.k_steps(); k_step++) {
    auto activation = [&](int c, float weight, float bias) {
      const float x = shared.x[16 * k_step + 8 * half + c][position];
      return to_tf32(lean_gelu((x - shared.round.mean) * shared.round.rstd * weight + bias));
    };
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const float4 m = norms[k_step].pairs[2 * i][threadIdx.x],
                   n = norms[k_step].pairs[2 * i + 1][threadIdx.x];
      to[(4 * k_step + 2 * half + i) * tower.row_pitch()] = {
          {activation(4 * i, m.x, m.z), activation(4 * i + 1, m.y, m.w),
           activation(4 * i + 2, n.x, n.z), activation(4 * i + 3, n.y, n.w)}};
    }
    if ((k_step + 1) % K_STEPS_PER_QUARTER == 0) {
      arrive_as_warp(shared.activated[k_step / K_STEPS_PER_QUARTER]);
    }
  }
  sync_team(1, WORKERS);  // as in `activate`
}

// Writes gelu(layernorm(x)) of the tile where every block of this sample can fetch it.
__device__ inline void activate(Shared& shared, const Tower& tower, int round) {
  const NormParameters* norms = tower.norms + tower.first_norm(round % tower.layers);
  const int k_steps = tower.k_steps();
  float4 ahead[AHEAD][4] = {};
  auto fetch = [&](float4(&to)[4], int k_step) {
    if (k_step >= k_steps) return;
#pragma unroll
    for (int i = 0; i < 4; i++) to[i] = __ldcg(&norms[k_step].pairs[i][threadIdx.x]);
  };
#pragma unroll
  for (int k_step = 0; k_step < AHEAD; k_step++) fetch(ahead[k_step], k_step);

  sync_team(1, WORKERS);  // all of x is there
  wait(shared.known, round);
  const Round s = shared.round;
  if (s.is_tf32) return activate_in_tf32(shared, tower, norms);
  const int half = threadIdx.x / POSITIONS, position = threadIdx.x % POSITIONS;
  const int pitch = opaque(tower.row_pitch());
  Packet* to = tower.group_activations() + (half * pitch + tower.my_tile() * POSITIONS + position);
#pragma unroll 1
  for (int first = 0; first < k_steps; first += AHEAD) {
#pragma unroll
    for (int t = 0; t < AHEAD; t++) {
      const int k_step = first + t;
      if (t > 0 && t % K_STEPS_PER_QUARTER == 0 && k_step >= k_steps) break;
      auto activation = [&](int c, float weight, float bias) {
        const float x = shared.x[16 * k_step + 8 * half + c][position];
        return lean_gelu((x - s.mean) * s.rstd * weight + bias) * s.scale;
      };
      Packet vector;
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const float4 n = ahead[t][i];
        vector.words[i] = to_f16_pair(activation(2 * i, n.x, n.z), activation(2 * i + 1, n.y, n.w));
      }
      to[2 * k_step * pitch] = vector;
      fetch(ahead[t], k_step + AHEAD);
      if ((t + 1) % K_STEPS_PER_QUARTER == 0) {
        arrive_as_warp(shared.activated[k_step / K_STEPS_PER_QUARTER]);
      }
    }
  }
  // All have read x before any adds to it. The counters say so too, but racecheck ignores those.
  sync_team(1, WORKERS);
}

// Calls meanwhile(part) before each of four parts of the product.
template <class Operand, class Meanwhile>
__device__ void multiply(Sums& sums, Shared& shared, Meanwhile meanwhile) {
  const int count = __shfl_sync(ALL_LANES, shared.round.stages, 0);  // as in warp_number
  const int first_output = warp_number() / 4 * 128;
  Stages::Item n = __shfl_sync(ALL_LANES, shared.round.first_stage, 0), before = n;
#pragma unroll
  for (int part = 0; part < 4; part++) {
    meanwhile(part);
#pragma unroll 1
    for (int i = 0; i < count / 4; i++, before = n, n.advance()) {
      const Stage& stage = shared.stages.wait_until_full(n);
      const Matrix weights = {&stage.weights[0][first_output], CHANNELS};
      const Matrix activations = {stage.activations[0], POSITIONS};
      begin_products(sums[0], sums[1]);
      wgmma_on<Operand>(sums[0], weights.descriptor(), activations.descriptor());
      wgmma_on<Operand>(sums[1], (weights + 64).descriptor(), activations.descriptor());
      commit_products();
      wait_for_products<1>();
      if (part > 0 || i > 0) arrive_as_warp(shared.stages.empty_of(before));
    }
  }
  wait_for_products<0>(sums[0], sums[1]);
  arrive_as_warp(shared.stages.empty_of(before));
}

__device__ inline int channel_of_sums(int r) {
  return threadIdx.x / WARPGROUP * 128 + row_of_sums(r);
}

// Undoes the scales, and adds the sums and the bias to x. `share` gets the new values too.
__device__ inline void add_to_x(Share& share, Shared& shared, const Sums& sums,
                                const float2 (&outputs)[4]) {
  const float unscale = shared.round.unscale;
#pragma unroll
  for (int n = 0; n < 4 * POSITIONS / 8; n++) {
    const int r = n % 4, j = n / 4;
    const float* pair = &sums[r / 2][4 * j + r % 2 * 2];
    float2& x = reinterpret_cast<float2*>(shared.x[channel_of_sums(r)])[4 * j + threadIdx.x % 4];
    const float2 before = x;
    share[r][2 * j] = pair[0] * outputs[r].x * unscale + outputs[r].y + before.x;
    share[r][2 * j + 1] = pair[1] * outputs[r].x * unscale + outputs[r].y + before.y;
    x = {share[r][2 * j], share[r][2 * j + 1]};
  }
  __syncwarp();  // other lanes store these values
}

// Convolves the group's activations and adds the result to x. If a layer follows, it measures x. If
// a sample follows, it starts to load that into `next`.
__device__ inline void convolve(Shared& shared, Share& next, const Tower& tower, int round) {
  const int layer = round % tower.layers, sample = tower.sample_of(round + 1);
  const bool is_last = layer + 1 == tower.layers;
  auto forget_next = [&] {  // otherwise the compiler keeps its registers live
#pragma unroll
    for (int n = 0; n < 128; n++) next[n % 4][n / 4] = 0.0f;
  };
  float2 outputs[4];
#pragma unroll
  for (int r = 0; r < 4; r++) outputs[r] = tower.settings[layer].outputs[channel_of_sums(r)];
  Sums sums = {};
  forget_next();
  auto load_early = [&](int part) {
    if (!is_last || sample >= tower.N) return;
    load(next, tower, sample, part * EARLY / 4, (part + 1) * EARLY / 4);
  };
  if (__any_sync(ALL_LANES, shared.round.is_tf32)) {
    multiply<float>(sums, shared, load_early);
    for (float2& output : outputs) output.x = 1.0f;
  } else {
    multiply<__half>(sums, shared, load_early);
  }

  Share share;
  if (is_last) return add_to_x(share, shared, sums, outputs);
  pin(sums[0]), pin(sums[1]);  // keeps the two calls apart, since one has no registers to spare
  add_to_x(share, shared, sums, outputs);
  const int room = max(opaque(tower.L - tower.my_tile() * POSITIONS - threadIdx.x % 4 * 2), 0);
  int rows = 0;
#pragma unroll
  for (int r = 0; r < 4; r++) rows += channel_of_sums(r) < tower.C;
  report(shared, share, rows, min(room / 8 * 2 + min(room % 8, 2), 32));
  forget_next();
}

}  // namespace course::resident
