#include "timing/causes.h"

#include <algorithm>

#include "report/fault.h"
#include "report/json.h"

namespace sim {
namespace {

constexpr double kEffortOfRelief = 0.15e6, kEffortOfAllReliefs = 4e6;
constexpr double kLeastSuspicion = 0.1;

constexpr const char* kCauseNames[kCauses] = {
    "serial loads", "uncoalesced loads", "uncoalesced stores",
    "many loads",   "bank conflicts",    "local memory",
    "spills",       "atomics",           "copy wait",
    "double",       "arithmetic",        "few lanes",
    "barriers",     "many values"};

struct Suspect {
  Relief relief;
  Blame blame;
  double suspicion;  // roughly its share of the time
};

// Waits are added up over warps, which wait side by side.
double suspicion_of(Cause cause, double cycles, const Outcome& outcome, double warps_at_once) {
  const auto busy = [&](Unit unit) { return outcome.busy[int(unit)]; };
  const double share = cycles / outcome.cycles, idle = 1 - std::ranges::max(outcome.busy);
  switch (cause) {
    case Cause::kSerialLoads:
    case Cause::kCopyWait:
    case Cause::kBarriers:
      return std::min(share / warps_at_once, 2 * idle);
    case Cause::kAtomics:
      return std::max(share, busy(Unit::kAtomics));
    case Cause::kArithmetic:
      return std::max(busy(Unit::kIssue), busy(Unit::kSpecial)) > 0.5 ? share / 8 : 0;
    case Cause::kManyLoads:
      return busy(Unit::kL1) > 0.5 ? share / 2 : 0;
    case Cause::kFewLanes:
      return 16 * share;
    default:
      return 2 * share;
  }
}

std::vector<Suspect> suspects_in(const Workload& workload, const Outcome& outcome) {
  const size_t resident = workload.occupancy.resident * workload.sample.blocks[0].warps.size();
  const double warps_at_once = std::min<double>(outcome.warps, resident);
  std::vector<Suspect> suspects;
  for (int number = 0; number < kCauses; number++) {
    const auto cycles_at = [=](const auto& line) { return line[number].cycles; };
    const auto worst = std::ranges::max_element(outcome.blames, {}, cycles_at);
    double cycles = 0;
    for (const auto& line : outcome.blames) cycles += cycles_at(line);
    const Relief relief = {Cause(number), uint32_t(worst - outcome.blames.begin())};
    const double suspicion = suspicion_of(relief.cause, cycles, outcome, warps_at_once);
    if (suspicion > kLeastSuspicion) suspects.push_back({relief, (*worst)[number], suspicion});
  }
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::suspicion);
  return suspects;
}

}  // namespace

std::string json_causes(const Workload& workload, const Duration& duration) {
  // No replay can be shorter than a block, so of long blocks only the likeliest causes are tried.
  const double size = workload.sample.blocks[0].size();
  const bool is_one_block = duration.blocks_played == 1;
  const Duration before = is_one_block ? duration : duration_of(workload, kEffortOfRelief);
  std::vector<Suspect> suspects = suspects_in(workload, before.outcome);
  suspects.resize(std::min<size_t>(suspects.size(), std::max(kEffortOfAllReliefs / size, 1.0)));
  std::string causes;
  for (const auto& [relief, blame, suspicion] : suspects) {
    const double effort = is_one_block ? 0 : kEffortOfRelief;
    const double left = duration_of(workload, effort, relief).microseconds / before.microseconds;
    append_item(causes, text(R"({"name": "%s", "left": %g, "amount": %g, "count": %g, )",
                             kCauseNames[int(relief.cause)], left, blame.amount, blame.count) +
                            text(R"("warps": %g, "places": )", before.outcome.warps) +
                            json_places(workload.sample.ops.lines[relief.line]) + "}");
  }
  return "[" + causes + "]";
}

}  // namespace sim
