// Values that a GPU leaves undefined: a variable that was never set, or a shuffle from a lane that
// takes no part. Each is marked beside its register, since fmaxf would drop a NaN. What follows from
// one is marked too, and reaches memory as NaN.
#pragma once

#include "machine/threads.h"

namespace sim {

constexpr uint64_t kUndefined = 0x7ff87ff87ff87ff8;  // NaN in every floating-point type

inline Lanes undefined_lanes(const Step& step, const Operand& operand) {
  const std::vector<Lanes>& marks = step.frame->undefined;
  return marks.empty() || operand.is_constant ? 0 : marks[operand.slot];
}

// Of the step's lanes, exactly these now have an undefined value there.
void mark_undefined(const Step& step, const Operand& operand, Lanes lanes);
void make_undefined(const Step& step, const Operand& operand, Lanes lanes);  // and sets them to NaN

void pass_on_marks(const Instruction& in, const Step& step);  // before it is executed

}  // namespace sim
