// What the two working warpgroups of the resident kernel do in a round.
//
// The loops are only partly unrolled. On an H100, a loop of 160 KB of code runs three times as
// slowly as one of 96 KB.
#pragma once

#include <course/detail/resident/activation.cuh>
#include <course/detail/resident/tile.cuh>

namespace course::resident {

using Sums = float[2][POSITIONS / 2];

// Issues the products of one stage after another.
template <class Operand>
struct Multiplier {
  Shared& shared;
  Stages::Item n;
  int used = -1;  // the slot to give back once its products have ended

  __device__ explicit Multiplier(Shared& shared)
      : shared(shared), n(__shfl_sync(ALL_LANES, shared.round.first_stage, 0)) {}

  __device__ void start(Sums& sums) {
    const Stage& stage = shared.stages.wait_until_full(n);
    const Matrix weights = {&stage.weights[0][warp_number() / 4 * 128], CHANNELS};
    const Matrix activations = {stage.activations[0], POSITIONS};
    begin_products(sums[0], sums[1]);
    wgmma_on<Operand>(sums[0], weights.descriptor(), activations.descriptor());
    wgmma_on<Operand>(sums[1], (weights + 64).descriptor(), activations.descriptor());
    commit_products();
  }

  __device__ void move_on() {
    wait_for_products<1>();
    if (used >= 0) arrive_as_warp(shared.stages.empty[used]);
    used = n.slot;
    n.advance();
  }

  __device__ void run(Sums& sums, int stages) {
#pragma unroll 1
    for (; stages > 0; stages--) start(sums), move_on();
  }
};

// Activates the tile, and multiplies the group's activations. The late k-steps are activated while
// the early ones are multiplied. It calls meanwhile(part) before each of four parts of the rest.
template <class Operand, class Meanwhile>
__device__ void multiply(Sums& sums, Shared& shared, const Tower& tower, int round,
                         Meanwhile meanwhile) {
  const int k_steps = tower.k_steps(), stages = tower.K * sizeof(Operand) / 2;  // of a k-step
  Activator activator(shared, tower, round);
  Inputs late[2] = {};
  if (k_steps > EARLY_K_STEPS)
    activator.load_norm(late[0], EARLY_K_STEPS), activator.load_norm(late[1], EARLY_K_STEPS + 1);
  activator.write_early<Operand>(tower.early_k_steps());

  Multiplier<Operand> multiplier(shared);
#pragma unroll
  for (int i = 0; i < POSITIONS; i++) sums[i % 2][i / 2] = 0.0f;
  pin(sums[0]), pin(sums[1]);
#pragma unroll 1
  for (int first = EARLY_K_STEPS; first < k_steps; first += 2) {
#pragma unroll
    for (int i = 0; i < 2; i++) {
      multiplier.run(sums, stages - 1);
      activator.read_x(late[i], first + i);
      multiplier.start(sums);
      activator.write<Operand>(late[i], first + i);
      if (first + 2 < k_steps) activator.load_norm(late[i], first + i + 2);
      multiplier.move_on();
    }
  }
  // All have read x before any adds to it. The counters say so too, but racecheck ignores those.
  sync_team(1, WORKERS);
#pragma unroll
  for (int part = 0; part < 4; part++) {
    meanwhile(part);
    multiplier.run(sums, tower.early_k_steps() / 4 * stages);
  }
  wait_for_products<0>(sums[0], sums[1]);
  arrive_as_warp(shared.stages.empty[multiplier.used]);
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

// Adds one layer's branch to x. If a layer follows, it measures x. If
// a sample follows, it starts to load that into `next`.
__device__ inline void convolve(Shared& shared, Share& next, const Tower& tower, int round) {
  const int layer = round % tower.layers, sample = tower.sample_of(round + 1);
  const bool is_last = layer + 1 == tower.layers;
  auto forget_next = [&] {  // otherwise the compiler keeps its registers live
#pragma unroll
    for (int n = 0; n < 128; n++) next[n % 4][n / 4] = 0.0f;
  };
  float2 outputs[4];
  Sums sums;
  sync_team(1, WORKERS);  // all of x is there
  wait(shared.known, round);
  auto load_early = [&](int part) {
    if (part == 0) {
      forget_next();
#pragma unroll
      for (int r = 0; r < 4; r++) outputs[r] = tower.settings[layer].outputs[channel_of_sums(r)];
    }
    if (!is_last || sample >= tower.N) return;
    load(next, tower, sample, part * EARLY / 4, (part + 1) * EARLY / 4);
  };
  if (__any_sync(ALL_LANES, shared.round.is_tf32)) {
    multiply<float>(sums, shared, tower, round, load_early);
    for (float2& output : outputs) output.x = 1.0f;
  } else {
    multiply<__half>(sums, shared, tower, round, load_early);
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
