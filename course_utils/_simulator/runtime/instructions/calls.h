#pragma once

#include "machine/threads.h"

namespace sim {

// calls.cpp
void return_from_function(const Instruction& in, Step& step);
void exit_threads(const Instruction& in, Step& step);

// system_calls.cpp: for a function that the PTX only declares, or that stands in for a library's.
constexpr std::string_view kLacking = "simulator_lacks_";
void call_system(const Function& callee, const Call& call, Step& step);

inline char* local_array(Frame& frame, int lane, unsigned array) {
  return &frame
              .local[lane * frame.routine->local_bytes + frame.routine->local_arrays[array].offset];
}

}  // namespace sim
