// Reads of shared memory that no thread has written. Right kernels make them too, in a prefetch past
// the last tile or in lanes whose results are dropped. So a load goes on with an undefined value,
// and is a fault only once that is used in a way that its mark cannot follow.
#pragma once

#include "memory/site.h"

namespace sim {

// The write may yet come, from a thread that has not run, and then this is a race and is reported
// with both lines. So the reader waits until nobody else can go on.
void park_at_unwritten(Step& step, const Site& site, int lane, size_t offset);
bool excuse_unwritten_reads();  // lets them load again. False if there are none, or one may not.
bool take_excuse(const Warp& warp, const Instruction& in);

bool has_excused_reads();
void stop_if_unwritten_is_used(const Instruction& in, const Step& step);  // before it is executed

// Marks do not say where they come from, so both name the first that was excused, if there is one.
[[noreturn]] void report_excused_read();
[[noreturn]] void report_unwritten_read(const Instruction& in, const Step& step);

// Whatever becomes of the value. That is so in a debug build, whose calls and local memory no mark
// can follow, and in CUB, whose merge sort compares what lies beyond a tile and ignores the answer.
bool may_load_unwritten(const Instruction& in);

}  // namespace sim
