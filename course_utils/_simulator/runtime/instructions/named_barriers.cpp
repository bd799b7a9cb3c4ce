// Named barriers: bar.sync with an id and a count, for some of a block's warps.
#include <algorithm>
#include <bit>

#include "checks/order.h"
#include "instructions/barriers.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/work.h"
#include "report/tallies.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

constexpr unsigned kNamedBarriers = 16;

struct NamedBarrier {
  Event first;  // to come
  uint32_t threads;
  Gathering gathering;
  std::vector<Warp*> waiting;
  std::vector<unsigned> warps, last_warps;  // that have come, and those of its last use
  Time last_use;
};

ClusterState<std::map<std::pair<const Block*, uint32_t>, NamedBarrier>> named_barriers;

// The hardware counts whichever warps come first.
void check_last_use_is_over(const NamedBarrier& barrier, uint32_t id, Thread thread) {
  const auto has_left = [&](unsigned warp) {
    return comes_after_warp(thread, warp, barrier.last_use);
  };
  if (barrier.last_warps.empty() || std::ranges::any_of(barrier.last_warps, has_left)) return;
  fault("named barrier count", text("%s arrives at named barrier %u, which %zu other threads have "
                                    "used, and nothing orders it after that use",
                                    who(thread).c_str(), id, 32 * barrier.last_warps.size()));
}

}  // namespace

void arrive_at_named_barrier(const Instruction& in, Step& step, uint32_t id, uint32_t threads) {
  if (id >= kNamedBarriers || threads < 32 || threads % 32 || threads > 32 * grid.warps_per_block) {
    fault("named barrier count",
          text("%s asks for named barrier %u with %u threads, in a block of %u", who(step).c_str(),
               id, threads, unsigned(grid.threads.volume())));
  }
  if (!meet_live_lanes(in, step)) return;
  Warp& warp = *step.warp;
  const Thread thread = {&warp, first_lane(step.lanes)};
  NamedBarrier& barrier = (*named_barriers)[{warp.block, id}];
  if (barrier.warps.empty()) {
    barrier.first = {thread.number(), now, &in};
    barrier.threads = threads;
  } else if (barrier.threads != threads) {
    fault("named barrier count",
          text("%s waits for %u threads at named barrier %u, and %s for %u",
               who(barrier.first.thread).c_str(), barrier.threads, id,
               thread_name(thread.number()).c_str(), threads),
          {barrier.first.in, "one"}, {&in, "other"});
  }
  check_last_use_is_over(barrier, id, thread);
  steps += 32;
  barrier.gathering.arrive(warp, step.lanes);
  barrier.warps.push_back(warp.number);
  trace_arrival(warp, &barrier, Gate::kBlock);
  if (std::bit_cast<BarrierMode>(in.mode).kind != BarrierMode::kArrive) {
    barrier.waiting.push_back(&warp);
    park(in, step, State::kAtNamedBarrier);
  }
  if (32 * barrier.warps.size() < threads) return;

  count_barrier(*barrier.first.in);
  trace_opening(&barrier);
  for (Warp* each : barrier.waiting) {
    barrier.gathering.leave(*each, each->live);
    trace_wait(*each, &barrier);
  }
  open_barrier(barrier.waiting, State::kAtNamedBarrier);
  barrier = {.last_warps = std::move(barrier.warps), .last_use = barrier.first.time};
}

void report_endless_barrier(const Instruction& in, const Step& step) {
  const auto& [key, barrier] = *std::ranges::find_if(*named_barriers, [&](const auto& each) {
    return std::ranges::count(each.second.waiting, step.warp);
  });
  report_stuck("endless named barrier",
               text("%s waits for ever at named barrier %u, where %zu of %u threads have come",
                    who(step).c_str(), key.second, 32 * barrier.warps.size(), barrier.threads),
               in);
}

}  // namespace sim
