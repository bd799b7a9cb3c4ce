// When no thread can go on, most are waiting for others that wait. This picks the one to report.
#include <algorithm>

#include "checks/counters.h"
#include "checks/mbarriers.h"
#include "checks/warpgroups.h"
#include "instructions/barriers.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "memory/unwritten.h"

namespace sim {
namespace {

// The likeliest first.
enum class Cause {
  kUnwrittenRead,
  kRegisters,
  kDivergentWarp,
  kDivergentWarpgroup,
  kMissingBytes,
  kSomeArrivals,
  kNamedBarrier,
  kCount,
  kBytesBehindCount,
  kNoArrivals,
  kBlockBarrier,
  kClusterBarrier,
  kBystander,
};

struct Suspect {
  Warp* warp;
  const Path* path;

  Thread thread() const { return {warp, first_lane(path->lanes)}; }
  const Poll& poll() const { return warp->polls[first_lane(path->lanes)]; }
  const Instruction* at() const {
    return path->state == State::kPolling && poll().in ? poll().in : path->at;
  }
};

template <class Test>
unsigned count_pollers(Block& block, unsigned first_warp, unsigned warps, Test test) {
  unsigned count = 0;
  for (unsigned rank = first_warp; rank < first_warp + warps && rank < block.warps.size(); rank++) {
    for (const Path& path : block.warps[rank].paths) {
      const Suspect poller = {&block.warps[rank], &path};
      if (path.state == State::kPolling && test(poller.poll())) count += count_lanes(path.lanes);
    }
  }
  return count;
}

// Of equal causes, the barrier with the fewest waiters: a producer's, which the rest wait for.
std::pair<Cause, unsigned> suspicion_of_poll(Block& block, const Mbarrier* barrier) {
  if (!barrier) return {Cause::kCount, 0};
  const auto waiters_at = [&](const Mbarrier* which) {
    return count_pollers(block, 0, 32, [=](const Poll& poll) { return poll.barrier == which; });
  };
  const int missing = barrier->missing_arrivals();
  // The copies that the phase lacks may be waiting for another block.
  if (missing == 0 && waiters_at(nullptr)) return {Cause::kBytesBehindCount, 0};
  return {missing == 0                            ? Cause::kMissingBytes
          : missing < barrier->arrivals_per_phase ? Cause::kSomeArrivals
                                                  : Cause::kNoArrivals,
          waiters_at(barrier)};
}

std::pair<Cause, unsigned> suspicion_of(Suspect suspect) {
  Block& block = *suspect.warp->block;
  const auto unless_held_up = [&](unsigned warps, Cause cause) {
    const unsigned first = suspect.warp->rank / warps * warps;
    const bool is_held_up = count_pollers(block, first, warps, [](const Poll&) { return true; });
    return std::pair(is_held_up ? Cause::kBystander : cause, 0u);
  };
  switch (suspect.path->state) {
    case State::kAtUnwrittenRead:
      return {Cause::kUnwrittenRead, 0};
    case State::kAtRegisters:
      return {Cause::kRegisters, 0};
    case State::kAtExchange:
    case State::kAtWholeWarp:
      return unless_held_up(1, Cause::kDivergentWarp);
    case State::kAtWarpgroup:
      return unless_held_up(kWarpgroupWarps, Cause::kDivergentWarpgroup);
    case State::kAtNamedBarrier:
      return unless_held_up(kWarpgroupWarps, Cause::kNamedBarrier);
    case State::kAtBarrier:
      return {Cause::kBlockBarrier, 0};
    case State::kPolling:
      return suspicion_of_poll(block, suspect.poll().barrier);
    default:
      return {Cause::kClusterBarrier, 0};
  }
}

std::optional<Suspect> likeliest_cause(const Instruction* except_at) {
  std::vector<Suspect> suspects;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        if (Suspect{&warp, &path}.at() != except_at) suspects.push_back({&warp, &path});
      }
    }
  }
  if (suspects.empty()) return std::nullopt;
  return std::ranges::min(suspects, {}, [](Suspect each) {
    return std::pair(suspicion_of(each), each.thread().number());
  });
}

}  // namespace

void report_deadlock() {
  const Suspect suspect = *likeliest_cause(nullptr);
  const Path path = *suspect.path;
  Step step = step_of(*suspect.warp, *path.frame, path.lanes);
  running = {suspect.at(), path.frame};
  switch (path.state) {
    case State::kAtUnwrittenRead:
      report_unwritten_read(*path.at, step);
    case State::kAtRegisters:
      report_missing_registers(*path.at, step);
    case State::kAtExchange:
    case State::kAtWholeWarp:
      report_missing_lane(*suspect.warp, path);
    case State::kAtWarpgroup:
      report_missing_warp(*path.at, step);
    case State::kAtNamedBarrier:
      report_endless_barrier(*path.at, step);
    case State::kPolling:
      if (suspect.poll().barrier) report_endless_wait(suspect.thread(), suspect.poll());
      report_endless_poll(suspect.thread(), suspect.poll());
    default:
      fault("skipped barrier",
            who(step) + " waits for ever at a barrier that other threads never reach");
  }
}

void report_stuck(const char* kind, const std::string& message, const Instruction& wait,
                  Witness origin) {
  const std::optional<Suspect> other = likeliest_cause(&wait);
  fault(kind, other ? message + ". " + who(other->thread()) + " is stuck too" : message,
        {&wait, "waits"}, origin, {other ? other->at() : nullptr, "stuck"});
}

}  // namespace sim
