#include "machine/undefined.h"

#include "checks/deferred_faults.h"

namespace sim {
namespace {

Lanes undefined_results(const Instruction& in, const Step& step) {
  const auto marks = [&](size_t place) { return undefined_lanes(step, in.operands[place]); };
  const auto truth = [&](size_t place) { return step.predicate(in.operands[place]); };
  switch (in.flow) {
    case Flow::kSelect:
      return marks(3) | (marks(1) & truth(3)) | (marks(2) & ~truth(3));
    case Flow::kAnd:
      return (marks(1) & (marks(2) | truth(2))) | (marks(2) & truth(1));
    case Flow::kOr:
      return (marks(1) & (marks(2) | ~truth(2))) | (marks(2) & ~truth(1));
    case Flow::kNone:
      if (!has_deferred_fault()) return 0;
      [[fallthrough]];  // its result is no NaN, so the value cannot tell
    default:
      Lanes any = 0;
      for (const Operand& operand : in.operands) {
        if (!operand.is_written) any |= undefined_lanes(step, operand);
      }
      return any;
  }
}

}  // namespace

void mark_undefined(const Step& step, const Operand& operand, Lanes lanes) {
  Frame& frame = *step.frame;
  if (frame.undefined.empty()) {
    if (!lanes) return;
    frame.undefined.resize(frame.registers.size());
    frame.is_watched = true;
  }
  Lanes& marks = frame.undefined[operand.slot];
  marks = (marks & ~step.lanes) | (lanes & step.lanes);
}

void make_undefined(const Step& step, const Operand& operand, Lanes lanes) {
  mark_undefined(step, operand, lanes);
  if (operand.width == Width::kPredicate) return step.write_predicate(operand, 0);
  for (int lane : EachLane{lanes}) {
    if (operand.width == Width::kWord) step.values<uint32_t>(operand)[lane] = uint32_t(kUndefined);
    if (operand.width == Width::kDoubleWord) step.values<uint64_t>(operand)[lane] = kUndefined;
  }
}

void pass_on_marks(const Instruction& in, const Step& step) {
  if (in.flow == Flow::kOwn) return;
  const Lanes results = undefined_results(in, step) & step.lanes;
  Lanes* marks = step.frame->undefined.data();
  for (const Operand& operand : in.operands) {
    if (operand.is_written) marks[operand.slot] = (marks[operand.slot] & ~step.lanes) | results;
  }
}

}  // namespace sim
