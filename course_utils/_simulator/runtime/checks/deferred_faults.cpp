#include "checks/deferred_faults.h"

#include <map>

#include "machine/undefined.h"

namespace sim {
namespace {

ClusterState<std::function<void()>> deferred_report;
ClusterState<std::map<const Warp*, Lanes>> misled_lanes;

bool reaches_others(std::string_view name) {
  for (const char* start :
       {"st.global", "st.shared", "stmatrix", "atom.", "red.", "cp.", "wgmma."}) {
    if (name.starts_with(start)) return true;
  }
  return false;
}

}  // namespace

void defer_fault(std::function<void()> report) { *deferred_report = std::move(report); }

bool has_deferred_fault() { return bool(*deferred_report); }

void stop_if_deferred_is_used(const Instruction& in, const Step& step, Lanes lanes) {
  if (!has_deferred_fault()) return;
  const std::string_view name = in.name;
  if (in.role == Role::kPure || name.starts_with("shfl.")) return;  // the marks are passed on
  const Lanes by_guard = in.is_guarded ? undefined_lanes(step, in.guard) & lanes : 0;
  Lanes& misled = (*misled_lanes)[step.warp];
  misled |= by_guard;
  for (const Operand& operand : in.operands) {
    if (!operand.is_written) misled |= undefined_lanes(step, operand) & step.lanes;
  }
  if (misled & (step.lanes | by_guard) && reaches_others(name)) (*deferred_report)();
}

}  // namespace sim
