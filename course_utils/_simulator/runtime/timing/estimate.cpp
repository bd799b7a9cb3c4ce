// Each launch's time, and what mending each cause would save, as lines of JSON for Python.
#include <algorithm>
#include <map>
#include <utility>

#include "machine/threads.h"
#include "memory/global_memory.h"
#include "report/fault.h"
#include "report/json.h"
#include "timing/calibration.h"
#include "timing/duration.h"
#include "timing/sampling.h"

namespace sim {
namespace {

constexpr double kEffort = 1.5e6, kEffortOfRelief = 0.15e6;
constexpr double kLeastSuspicion = 0.1;
constexpr size_t kMostReliefs = 4;

constexpr const char* kCauseNames[kCauses] = {
    "serial loads", "uncoalesced", "many loads", "bank conflicts", "local memory", "spills",
    "atomics",      "copy wait",   "double",     "arithmetic",     "few lanes",    "barriers"};
constexpr const char* kUnitNames[kUnits] = {"ISSUE", "SPECIAL", "DOUBLE",  "TENSOR", "L1",
                                            "L2",    "DRAM",    "ATOMICS", "BLOCKS"};

bool is_on;
unsigned launches_so_far, launches_to_run_whole;
std::string estimated_launches;

struct Suspect {
  Relief relief;
  Blame blame;
  double suspicion;  // roughly its share of the time
};

// Waits are added up over warps, which wait side by side, and work over four schedulers.
double suspicion_of(Cause cause, double cycles, const Outcome& outcome, double warps_at_once) {
  const bool is_wait =
      cause == Cause::kSerialLoads || cause == Cause::kCopyWait || cause == Cause::kBarriers;
  const double idle = 1 - std::min(std::ranges::max(outcome.busy), 1.0);
  if (is_wait) return std::min(cycles / outcome.cycles / warps_at_once, 2 * idle);
  return cycles / outcome.cycles * (cause >= Cause::kDouble ? 2 : 4);
}

std::vector<Suspect> suspects_in(const Workload& workload, const Outcome& outcome) {
  const Occupancy& occupancy = workload.occupancy;
  const double warps = std::min<double>(outcome.warps, occupancy.resident * grid.warps_per_block);
  std::vector<Suspect> suspects;
  for (int number = 0; number < kCauses; number++) {
    const Cause cause = Cause(number);
    const auto cycles_at = [=](const auto& line) { return line[number].cycles; };
    const auto worst = std::ranges::max_element(outcome.blames, {}, cycles_at);
    double cycles = 0;
    for (const auto& line : outcome.blames) cycles += cycles_at(line);
    Suspect suspect = {{cause, uint32_t(worst - outcome.blames.begin())},
                       (*worst)[number],
                       suspicion_of(cause, cycles, outcome, warps)};
    if (cause == Cause::kFewLanes) suspect.suspicion *= 8;
    if (cause == Cause::kAtomics && outcome.busy[int(Unit::kAtomics)] > 0.5) suspect.suspicion = 1;
    if (suspect.suspicion > kLeastSuspicion) suspects.push_back(suspect);
  }
  return suspects;
}

std::string json_causes(const Workload& workload, const Duration& duration) {
  std::string causes;
  const Duration before = duration_of(workload, kEffortOfRelief);
  for (const auto& [relief, blame, suspicion] : suspects_in(workload, before.outcome)) {
    const double after = duration_of(workload, kEffortOfRelief, relief).microseconds;
    append_item(
        causes,
        text(R"({"cause": "%s", "left": %g, "amount": %g, "count": %g, "warps": %g, "places": )",
             kCauseNames[int(relief.cause)], after / before.microseconds, blame.amount, blame.count,
             before.outcome.warps) +
            json_places(workload.sample.ops.lines[relief.line]) + "}");
  }
  return "[" + causes + "]";
}

std::string json_busy(const Outcome& outcome) {
  std::string units;
  for (int unit = 0; unit < kUnits; unit++) {
    append_item(units, text(R"("%s": %g)", kUnitNames[unit], outcome.busy[unit]));
  }
  return "{" + units + "}";
}

}  // namespace

bool is_estimating() { return is_on; }
bool must_run_whole() { return launches_so_far < launches_to_run_whole; }

void estimate_launch(const Kernel& kernel, const Configuration& launch, const Sample& sample) {
  const Occupancy occupancy = {launch.grid.volume(), launch.resident, launch.registers,
                               kernel.static_shared_bytes + launch.shared_bytes};
  const BlockTrace& longest = *std::ranges::max_element(sample.blocks, {}, &BlockTrace::length);
  const Dependence dependence = dependence_of(sample, longest);
  const uint64_t at_once = occupancy.resident * measured("multiprocessors");
  const bool is_counted_out = dependence.takes_work_from_counter && !sample.is_whole;
  const ArrayTraffic traffic = traffic_of(sample, dependence, occupancy.blocks, at_once);
  const Workload workload = {sample, traffic, occupancy, is_counted_out};
  const Duration duration = duration_of(workload, kEffort);

  remember_arrays(sample, traffic);
  for (size_t array = 0; !sample.is_whole && array < sample.arrays.size(); array++) {
    if (traffic.stores[array].footprint) mark_unfinished(sample.arrays[array]);
  }
  double length = 0;
  for (const BlockTrace& block : sample.blocks) length += block.length();
  estimated_launches +=
      R"({"name": )" + json_string(kernel.name) +
      text(
          R"(, "microseconds": %g, "overhead": %g, "blocks": %zu, "threads": %zu, "resident": %u, )"
          R"("registers": %u, "shared_bytes": %zu, "footprint": %g, "unevenness": %g, "dram_bytes": %g, )"
          R"("instructions": %g, "skips_waits": %d, "takes_work_from_counter": %d, "doubt": )",
          duration.microseconds,
          measured(launch.starts_early ? "dependent_launch_us" : "launch_us"),
          size_t(occupancy.blocks), size_t(launch.block.volume()), occupancy.resident,
          occupancy.registers, occupancy.shared_bytes, traffic.footprint, duration.unevenness,
          duration.outcome.dram_bytes_per_block * occupancy.blocks,
          length / sample.blocks.size() * occupancy.blocks, sample.has_skipped_waits,
          is_counted_out) +
      (dependence.doubt ? json_places(dependence.doubt->location) : "null") + R"(, "busy": )" +
      json_busy(duration.outcome) + R"(, "causes": )" + json_causes(workload, duration) + "}\n";
  launches_so_far++;
}

void estimate_copy(const char* function, const void* to, const void* from, size_t bytes) {
  if (!is_on) return;
  const bool is_stale = from && is_unfinished(uintptr_t(from), bytes);
  if (is_stale) mark_unfinished({"", uintptr_t(to), bytes});
  const bool is_to_host = !global_array_holding(uintptr_t(to), 1);
  const bool has_host = is_to_host || (from && !global_array_holding(uintptr_t(from), 1));
  estimated_launches += text(R"({"name": "%s", "copied": %zu, "has_host": %d, "is_doubted": %d})"
                             "\n",
                             function, from ? 2 * bytes : bytes, has_host, is_stale && is_to_host);
}

// The first `whole` launches run all their blocks.
SIM_EXPORT void sim_set_estimating(bool estimates, unsigned whole) {
  is_on = estimates;
  launches_so_far = 0;
  launches_to_run_whole = whole;
  forget_unfinished();
  forget_arrays();
}

SIM_EXPORT const char* sim_take_estimates() {
  static std::string taken;
  taken = std::exchange(estimated_launches, "");
  return taken.c_str();
}

}  // namespace sim
