#include "checks/deferred_faults.h"

#include "machine/undefined.h"

namespace sim {
namespace {

ClusterState<std::function<void()>> deferred_report;

}  // namespace

void defer_fault(std::function<void()> report) { *deferred_report = std::move(report); }

bool has_deferred_fault() { return bool(*deferred_report); }

void stop_if_deferred_is_used(const Instruction& in, const Step& step, Lanes lanes) {
  if (!has_deferred_fault()) return;
  Lanes used = in.is_guarded ? undefined_lanes(step, in.guard) & lanes : 0;
  if (in.role != Role::kPure && !std::string_view(in.name).starts_with("shfl.")) {
    for (const Operand& operand : in.operands) {
      if (!operand.is_written) used |= undefined_lanes(step, operand) & step.lanes;
    }
  }
  if (used) (*deferred_report)();
}

}  // namespace sim
