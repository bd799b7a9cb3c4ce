// Faults that count only if their result is used, in a kernel from Triton. There every thread
// computes: masked elements too, and copies of a block that is too small to go round. Only the
// stores are guarded. So such a result is marked as undefined, and the marks are followed.
#pragma once

#include <functional>

#include "machine/threads.h"

namespace sim {

// The caller marks the result. Marks do not say where they come from, so the latest is reported.
void defer_fault(std::function<void()> report);
bool has_deferred_fault();

// A lane is misled once a marked value is more than computed with: it decides a branch, say, as in
// libdevice. The fault counts when such a lane writes what others may read. `lanes` have reached
// the instruction, and those of the step have passed its guard.
void stop_if_deferred_is_used(const Instruction& in, const Step& step, Lanes lanes);

}  // namespace sim
