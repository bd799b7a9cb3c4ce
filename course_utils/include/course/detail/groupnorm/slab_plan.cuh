// How the channels-last forward pass divides a tensor. A slab is some whole groups of one sample,
// at all positions, and a team of blocks divides its rows.
#pragma once

#include <algorithm>
#include <climits>
#include <course/detail/groupnorm/layer.cuh>
#include <course/detail/hopper_card.cuh>
#include <course/slices.cuh>
#include <numeric>
#include <optional>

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

constexpr int TEAMS[] = {1, 2, 4, 7};  // clusters of 8 would not all fit on the card at once
constexpr int SMALL_BLOCKS[] = {128, 256};

// The most that a block asks for. The kernel's own arrays take the rest.
inline int most_shared_bytes() {
  return card_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - 8 * 1024;
}

// It tries three ways in turn, each with slabs at least as wide as the one before. The numbers are
// what suits Hopper.
template <class Vector>
class Planner {
 public:
  explicit Planner(const Layer<typename Vector::Number>& layer) : layer(layer) {}

  Plan plan(bool has_scratch) {
    if (const auto plan = in_one_wave()) return *plan;
    if (const auto plan = in_many_small_blocks()) return *plan;
    return in_one_block_for_each_multiprocessor(has_scratch);
  }

 private:
  const Layer<typename Vector::Number>& layer;
  const int card = multiprocessors(), biggest_team = has_clusters() ? 7 : 1;
  const int width = layer.C / layer.G, fewest = Vector::WIDTH / std::gcd(width, Vector::WIDTH);
  int groups = fewest;  // of a slab

  int row_bytes(int groups) const { return groups * width * sizeof(typename Vector::Number); }
  long long slabs(int groups) const { return 1ll * layer.N * (layer.G / groups); }
  float waves(const Plan& plan) const {
    return float(slabs(groups)) * plan.team * plan.threads / (card * MOST_THREADS);
  }

  // The next number of groups that a slab can have, or 0.
  int wider(int groups) const {
    do groups += fewest;
    while (groups <= MOST_GROUPS && layer.G % groups);
    return groups <= MOST_GROUPS && groups * width <= MOST_THREADS * Vector::WIDTH ? groups : 0;
  }

  Plan with(int team, int threads) const {
    Plan plan(layer, Vector::WIDTH, groups, team, threads);
    const int room =
        most_shared_bytes() / MOST_THREADS - 2 * sizeof(double2);  // of a thread, beside its sums
    plan.kept = std::min(plan.batches - 1, room / (BATCH * Vector::BYTES));
    plan.uncached = std::max(plan.kept, plan.batches - 4);
    return plan;
  }

  // A small tensor is best spread thinly, with one batch for each thread.
  std::optional<Plan> in_one_wave() {
    while (row_bytes(groups) < 32 && wider(groups)) groups = wider(groups);
    for (int threads : SMALL_BLOCKS) {
      for (int team : TEAMS) {
        const Plan plan = with(team, threads);
        if (team <= biggest_team && plan.batches == 1 && waves(plan) <= 1.0f) return plan;
      }
    }
    return {};
  }

  // Many small samples keep several blocks on each SM, which load while others store.
  std::optional<Plan> in_many_small_blocks() {
    while ((row_bytes(groups) < 128 || row_bytes(groups) % 32) && wider(groups)) {
      groups = wider(groups);
    }
    for (int team : TEAMS) {
      for (int threads : SMALL_BLOCKS) {
        const Plan plan = with(team, threads);
        const bool fills_the_card = waves(plan) >= (team <= 2 ? 0.75f : 4.0f);
        if (team <= biggest_team && plan.batches <= 4 && fills_the_card) return plan;
      }
    }
    return {};
  }

  // Wide slabs suit main memory, and narrow ones make small teams, which exchange less.
  Plan in_one_block_for_each_multiprocessor(bool has_scratch) {
    auto team_for = [&](int groups) {
      return has_scratch ? std::max<int>(card / slabs(groups), 1) : 1;
    };
    auto busy = [&](int groups) {
      const long long blocks = slabs(groups) * team_for(groups);
      return float(blocks) / ((blocks + card - 1) / card * card);
    };
    for (int other = wider(groups); other; other = wider(other)) {
      const bool is_narrow = row_bytes(groups) < 256 || team_for(groups) < 8;
      const float to_beat = busy(groups) + (is_narrow ? -0.05f : 0.05f);
      if (row_bytes(other) % 32 == 0 && busy(other) > to_beat) groups = other;
    }
    Plan plan = with(team_for(groups), MOST_THREADS);
    plan.in_grid = plan.team > 1;
    return plan;
  }
};

}  // namespace course::groupnorm::channels_last
