// What mma and wgmma share.
#pragma once

#include <stdint.h>

namespace sim {

// What one lane brings to a whole warp's instruction, on its own stack.
struct LaneOperands {
  void (*instruction)(LaneOperands* const* lanes);
  unsigned a[4], b[2];
  void* result;
};

// The lanes meet, and the first to leave does the work for all.
void execute_together(LaneOperands mine, uintptr_t code);

const float* all_halves();  // the value of each float16, by its bits

// Tensor cores cut their sums short, where ordinary arithmetic rounds them.
constexpr uint64_t kBitsBeyondFloat = (1 << 29) - 1;  // of a double

}  // namespace sim
