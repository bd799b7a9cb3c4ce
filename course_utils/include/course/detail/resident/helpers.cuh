// The resident kernel's four helper warps. One signals to the other blocks, one polls for their
// signals and two load the stages, so that the workers only do arithmetic.
#pragma once

#include <course/detail/merge_all.cuh>
#include <course/detail/resident/layout.cuh>

namespace course::resident {

// The signalling warp publishes this block's moments and waits for those of the other blocks. It
// merges them, and gives the workers the statistics of the whole sample.
__device__ inline void exchange_moments(Shared& shared, const Tower& tower, int round) {
  const int lane = threadIdx.x % 32, layer = round % tower.layers;
  const int ranges = tower.layer_ranges();
  const Range range = Range::of_parts(tower.ranges + layer * ranges, ranges, lane, 32).of_warp();
  const float eps = tower.settings[layer].eps, count = tower.C * tower.L;
  const float own_count = tower.C * min(POSITIONS, tower.L - tower.my_tile() * POSITIONS);
  Moments* parts = tower.parts + tower.my_group() * tower.tiles;
  unsigned* counter = &tower.my_counters().measured.count;

  wait(shared.measured, round);
  if (lane == 0) {
    parts[tower.my_tile()] = merge_all<1>(shared.parts, WORKERS / 32, own_count);
    count_up(counter);
  }
  await_count(counter, (round + 1) * tower.tiles);
  const Moments all = merge_all<32>(parts, tower.tiles, count);
  __syncwarp();  // all have read the parts before this block signals again
  if (lane > 0) return;
  const float rstd = rsqrtf(all.m2 / count + eps);
  const bool is_tf32 = !range.suits_float16(count);
  const float scale = is_tf32 ? 1.0f : float16_scale(range.bound(sqrtf(all.m2) * rstd));
  const unsigned first_stage = shared.round.first_stage + shared.round.stages;
  const unsigned stages = tower.k_steps() * tower.K << is_tf32;
  shared.round = {all.mean, rstd, scale, 1.0f / scale, is_tf32, first_stage, stages};
  arrive(shared.known);
}

// Then it adds to a global counter whenever the workers have activated a quarter of the channels.
__device__ inline void signal_quarters(Shared& shared, const Tower& tower, int round) {
#pragma unroll 1
  for (int quarter = 0; quarter < tower.quarters && threadIdx.x % 32 == 0; quarter++) {
    wait(shared.activated[quarter], round);
    count_up(&tower.my_counters().activated[quarter].count);
  }
  __syncwarp();
}

// One thread polls the global counters. When every block of this sample has written a quarter of
// the channels, it signals the loader's mbarrier.
__device__ inline void poll_quarters(Shared& shared, const Tower& tower, int round) {
#pragma unroll 1
  for (int quarter = 0; quarter < tower.quarters; quarter++) {
    await_count(&tower.my_counters().activated[quarter].count, (round + 1) * tower.tiles);
    publish_global_stores();
    arrive(shared.ready[quarter]);
  }
}

// One thread loads each stage's weights, and another its activations. They are separate so that the
// weights need not wait for the other blocks.
__device__ inline void fetch_weights(Shared& shared, const Tower& tower, int round) {
  wait(shared.known, round);
  const auto* weights = tower.weights_of(round % tower.layers, shared.round.is_tf32);
  Stages::Item n = shared.round.first_stage;
#pragma unroll 1
  for (int left = shared.round.stages; left > 0; left--, weights++, n.advance()) {
    Stage& stage = shared.stages.wait_until_empty(n);
    arrive_expecting(shared.stages.full_of(n), sizeof stage.weights);
    copy_bulk(stage.weights, weights, sizeof stage.weights, shared.stages.full_of(n));
  }
}

// A tap that misses the sample altogether reads the zeros beside it.
__device__ inline void fetch_activations(Shared& shared, const Tower& tower, int round) {
  const int dilation = tower.settings[round % tower.layers].dilation, pitch = tower.row_pitch();
  const int first = tower.my_tile() * POSITIONS - tower.K / 2 * dilation;
  const Packet* rows = tower.group_activations();
  wait(shared.known, round);
  const int per_quarter = K_STEPS_PER_QUARTER << shared.round.is_tf32;
  Stages::Item n = shared.round.first_stage;
#pragma unroll 1
  for (int step = 0, quarter = 0; step < tower.quarters * per_quarter; step++, rows += 2 * pitch) {
    if (step == quarter * per_quarter) wait(shared.ready[quarter++], round);
#pragma unroll 1
    for (int tap = 0; tap < tower.K; tap++, n.advance()) {
      const int start = min(max(first + tap * dilation, -POSITIONS), tower.tiles * POSITIONS);
      auto& halves = shared.stages.wait_until_empty(n).activations;
      Barrier& full = shared.stages.full_of(n);
      arrive_expecting(full, sizeof halves);
      copy_bulk(halves[0], rows + start, sizeof halves[0], full);
      copy_bulk(halves[1], rows + pitch + start, sizeof halves[1], full);
    }
  }
}

}  // namespace course::resident
