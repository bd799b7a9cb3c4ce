// How the channels-last forward pass divides a tensor. A slab is some whole groups of one sample, at
// all positions, and a team of blocks divides its rows.
#pragma once

#include <algorithm>
#include <climits>
#include <course/detail/groupnorm/layer.cuh>
#include <course/detail/hopper_card.cuh>
#include <course/slices.cuh>
#include <numeric>

namespace course::groupnorm::channels_last {

constexpr int MOST_THREADS = 512, MOST_GROUPS = 32;  // of a block and of a slab
constexpr int BATCH = 8;                             // rows that a thread loads together

// Divides by a multiplication, since a small kernel's time is its longest chain of instructions.
struct Divisor {
  unsigned value, reciprocal;

  Divisor(unsigned value) : value(value), reciprocal((1u << 31) / value + 1) {}
  __device__ int into(unsigned small) const { return __umulhi(2 * small, reciprocal); }
};

struct Plan {
  int groups, team, threads, slabs;    // `groups` are a slab's, and `slabs` a sample's
  Divisor width, columns, span;        // a group has `width` channels, in `span` columns at most
  int rows_at_once, stretch, batches;  // of a block
  bool in_grid = false;  // a team is no cluster, and waits at a barrier for the whole grid
  // A thread's last batch waits in registers, the first `kept` in shared memory, and those from
  // `uncached` on in L2.
  int kept = 0, uncached = 0;

  template <class Number>
  Plan(const Layer<Number>& layer, int WIDTH, int groups, int team, int threads)
      : groups(groups),
        team(team),
        threads(threads),
        slabs(layer.G / groups),
        width(layer.C / layer.G),
        columns(groups * width.value / WIDTH),
        span(parts_of(width.value + WIDTH - std::gcd(width.value, WIDTH), WIDTH)),
        rows_at_once(threads / columns.value),
        stretch(parts_of(layer.HW, team)),
        batches(rows_at_once ? parts_of(stretch, rows_at_once * BATCH) : INT_MAX) {}
};

// The first of three ways that fits. The numbers are what suits an H100.
template <class Vector>
Plan plan_for(const Layer<typename Vector::Number>& layer, bool has_scratch) {
  const int card = multiprocessors(), width = layer.C / layer.G;
  const int fewest = Vector::WIDTH / std::gcd(width, Vector::WIDTH);
  const int biggest_team =
      has_clusters() ? 7 : 1;  // not all clusters of 8 would fit on the card at once
  const int room = (card_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - 24 * 1024) /
                   (MOST_THREADS * BATCH * Vector::BYTES);
  auto with = [&](int groups, int team, int threads) {
    Plan plan(layer, Vector::WIDTH, groups, team, threads);
    plan.kept = std::min(plan.batches - 1, room);
    plan.uncached = std::max(plan.kept, plan.batches - 4);
    return plan;
  };
  auto row_bytes = [&](int groups) {
    return groups * width * int(sizeof(typename Vector::Number));
  };
  auto teams = [&](int groups) { return 1ll * layer.N * (layer.G / groups); };
  auto wider = [&](int groups) {
    do groups += fewest;
    while (groups <= MOST_GROUPS && layer.G % groups);
    return groups <= MOST_GROUPS && groups * width <= MOST_THREADS * Vector::WIDTH ? groups : 0;
  };

  // A small tensor is best spread over many small blocks, with one batch each.
  int groups = fewest;
  while (row_bytes(groups) < 32 && wider(groups)) groups = wider(groups);
  for (int threads : {128, 256}) {
    for (int team : {1, 2, 4, 7}) {
      const Plan plan = with(groups, team, threads);
      if (team <= biggest_team && plan.batches == 1 &&
          teams(groups) * team * threads <= card * MOST_THREADS)
        return plan;
    }
  }

  // Many small samples keep several blocks on each SM, which load while others store.
  while ((row_bytes(groups) < 128 || row_bytes(groups) % 32) && wider(groups))
    groups = wider(groups);
  for (int team : {1, 2, 4, 7}) {
    for (int threads : {128, 256}) {
      const Plan plan = with(groups, team, threads);
      const float waves = float(teams(groups)) * team * threads / (card * MOST_THREADS);
      if (team <= biggest_team && plan.batches <= 4 && waves >= (team <= 2 ? 0.75f : 4.0f))
        return plan;
    }
  }

  // Otherwise each SM has one block, which keeps all that it can.
  auto team_for = [&](int groups) {
    return has_scratch ? std::max<int>(card / teams(groups), 1) : 1;
  };
  auto busy = [&](int groups) {
    const long long blocks = teams(groups) * team_for(groups);
    return float(blocks) / ((blocks + card - 1) / card * card);
  };
  for (int other = wider(groups); other; other = wider(other)) {
    const bool is_narrow = row_bytes(groups) < 256 || team_for(groups) < 8;
    if (row_bytes(other) % 32 == 0 && busy(other) > busy(groups) + (is_narrow ? -0.05f : 0.05f))
      groups = other;
  }
  Plan plan = with(groups, team_for(groups), MOST_THREADS);
  plan.in_grid = plan.team > 1;
  return plan;
}

}  // namespace course::groupnorm::channels_last
