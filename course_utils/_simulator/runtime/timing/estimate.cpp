// Each launch's time, and what mending each cause would save, as lines of JSON for Python.
#include <algorithm>
#include <map>
#include <utility>

#include "memory/global_memory.h"
#include "memory/unfilled.h"
#include "probing/probe.h"
#include "report/fault.h"
#include "report/json.h"
#include "timing/calibration.h"
#include "timing/causes.h"
#include "timing/sampling.h"

namespace sim {
namespace {

constexpr double kEffort = 1.5e6;  // see BlockTrace::size

constexpr const char* kUnitNames[kUnits] = {"ISSUE", "SPECIAL", "DOUBLE",  "TENSOR", "L1",
                                            "L2",    "DRAM",    "ATOMICS", "BLOCKS"};

bool is_on;
unsigned launches_so_far, launches_to_run_whole;
std::string estimated_launches;

// A step may launch one kernel many times. Each would be found to have the same faults, and only the
// first is sure to be traced in depth.
struct FirstLaunch {
  Duration duration;
  double length;
  std::string causes;
};
std::map<std::pair<const Kernel*, uint64_t>, FirstLaunch> first_launches;  // by their blocks too

bool is_cut_short(const BlockTrace& block) {
  return std::ranges::any_of(
      block.warps, [](const WarpTrace& warp) { return warp.length > warp.events.size(); });
}

bool writes(const Sample& sample) {
  bool found = false;
  for (const BlockTrace& block : sample.blocks) {
    sample.for_each_line(block, [&](const Op& op, const Request&, Line) {
      found |= op.stores() || op.kind == Kind::kAtomic;
    });
    found |= is_cut_short(block);  // and may lack its stores
    if (found) break;
  }
  return found;
}

std::string json_line_of(const Instruction* in) { return in ? json_places(*in) : "null"; }

std::string json_busy(const Outcome& outcome) {
  std::string units;
  for (int unit = 0; unit < kUnits; unit++) {
    append_item(units, text(R"("%s": %g)", kUnitNames[unit], outcome.busy[unit]));
  }
  return "{" + units + "}";
}

}  // namespace

double share_of_effort() { return launches_so_far < 4 ? 1 : 0.15; }
bool has_been_estimated(const Kernel& kernel, uint64_t blocks) {
  return first_launches.contains({&kernel, blocks});
}
bool is_estimating() { return is_on; }
bool must_run_whole() { return launches_so_far < launches_to_run_whole; }

void estimate_launch(const Kernel& kernel, const Configuration& launch, const Sample& sample) {
  const Occupancy occupancy = {launch.grid.volume(), launch.resident,
                               kernel.static_shared_bytes + launch.shared_bytes};
  const BlockTrace& longest = *std::ranges::max_element(sample.blocks, {}, &BlockTrace::length);
  const Dependence dependence = dependence_of(sample, longest);
  const uint64_t at_once = occupancy.resident * measured("multiprocessors");
  const bool is_counted_out = dependence.takes_work_from_counter && !sample.is_whole;
  const ArrayTraffic traffic = traffic_of(sample, dependence, occupancy.blocks, at_once);
  const Workload workload = {sample, traffic, occupancy, is_counted_out};
  Duration duration = duration_of(workload, kEffort * share_of_effort());
  FirstLaunch& first = first_launches[{&kernel, occupancy.blocks}];
  if (first.causes.empty()) {
    first = {duration, sample.mean.length, json_causes(workload, duration)};
  } else if (is_cut_short(longest) && first.length > sample.most_events) {
    duration = first.duration;
    duration.microseconds *= sample.mean.length / first.length;
  }

  remember_arrays(sample, traffic);
  for (size_t array = 0; !sample.is_whole && array < sample.arrays.size(); array++) {
    if (traffic.stores[array].footprint) mark_unfinished(sample.arrays[array].allocation);
  }
  double updated = 0;
  for (size_t array = 0; array < sample.arrays.size(); array++) {
    updated += std::min(traffic.loads[array].footprint, traffic.stores[array].footprint);
  }
  const double share_run = sample.sizes.size() * launch.cluster.volume() / double(occupancy.blocks);
  const std::pair<const char*, double> figures[] = {
      {"microseconds", duration.microseconds},
      {"overhead", measured(launch.starts_early ? "dependent_launch_us" : "launch_us")},
      {"blocks", occupancy.blocks},
      {"threads", launch.block.volume()},
      {"resident", launch.resident},
      {"registers", launch.registers},
      {"shared_bytes", occupancy.shared_bytes},
      {"footprint", traffic.footprint},
      {"updated", updated},
      {"dram_bytes", duration.outcome.dram_bytes_per_block * occupancy.blocks},
      {"unevenness", duration.unevenness},
      {"instructions", sample.mean.length * occupancy.blocks},
      {"share_unsearched", sample.is_searched ? 1 - share_run : 0},
      {"writes", writes(sample)},
      {"skips_waits", sample.has_skipped_waits},
      {"takes_work_from_counter", is_counted_out},
  };
  std::string items = R"("name": )" + json_string(kernel.name);
  for (const auto& [name, value] : figures) append_item(items, text(R"("%s": %.12g)", name, value));
  append_item(items, R"("doubt": )" + json_line_of(dependence.doubt));
  append_item(items, R"("flag": )" + json_line_of(dependence.flag));
  append_item(items, R"("branch": )" + json_line_of(dependence.branch));
  append_item(items, R"("retries": )" + json_line_of(dependence.retries));
  append_item(items, R"("busy": )" + json_busy(duration.outcome));
  add_estimate("{" + items + R"(, "causes": )" + first.causes + "}");
  launches_so_far++;
}

bool estimate_copy(const char* function, const void* to, const void* from, size_t bytes) {
  if (!is_on) return true;
  const bool is_to_host = !global_array_holding(uintptr_t(to), 1);
  const Array* source = global_array_holding(uintptr_t(from), 1);
  const bool is_stale = (is_probing && source && !source->is_input) ||
                        (from && is_unfinished(uintptr_t(from), bytes));
  if (is_stale) mark_unfinished({"", uintptr_t(to), bytes});
  const bool has_host = is_to_host || (from && !source);
  add_estimate(text(R"({"name": "%s", "copied": %zu, "has_host": %d, "is_doubted": %d, )"
                    R"("to": %zu})",
                    function, from ? 2 * bytes : bytes, has_host, is_stale && is_to_host,
                    size_t(to)));
  return !is_too_large_to_fill(bytes);
}

void add_estimate(const std::string& json) { estimated_launches += json + "\n"; }

// The first `whole` launches run all their blocks.
SIM_EXPORT void sim_set_estimating(bool estimates, unsigned whole) {
  is_on = estimates;
  launches_so_far = 0;
  launches_to_run_whole = whole;
  forget_unfinished();
  forget_arrays();
  first_launches.clear();
}

SIM_EXPORT const char* sim_take_estimates() {
  static std::string taken;
  taken = std::exchange(estimated_launches, "");
  return taken.c_str();
}

}  // namespace sim
