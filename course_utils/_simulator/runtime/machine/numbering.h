// From a thread's number in the launch to the indices that a learner knows it by.
#pragma once

#include <string>

#include "machine/threads.h"

namespace sim {

Dim3 position_of(uint64_t number, Dim3 size);
Dim3 block_position(unsigned block_number);
bool has_blocks_to_come();  // after this cluster

std::string block_name(unsigned thread);   // "block 3"
std::string thread_name(unsigned thread);  // "thread (0, 1, 0)"
std::string who(unsigned thread);          // "Thread 5 of block 3"
inline std::string who(Thread thread) { return who(thread.number()); }
inline std::string who(const Step& step) { return who({step.warp, first_lane(step.lanes)}); }

}  // namespace sim
