// Atomics on a small table queue up at the few slices of L2 that hold it.
#pragma once

#include "tracing/trace.h"

namespace sim {

// Nanoseconds, for the whole grid.
double queueing_of_atomics(const Sample& sample, uint64_t blocks);

}  // namespace sim
