// Counts what warps ask of memory, as Nsight Compute does.
#pragma once

#include "memory/site.h"

namespace sim {

extern bool is_counting;

// `width` is the bytes of each lane.
void count_request(const Site& site, const Warp& warp, Lanes lanes, const Offsets& offsets,
                   size_t width);
void count_barrier(const Instruction& barrier);
void finish_counting_launch();

}  // namespace sim
