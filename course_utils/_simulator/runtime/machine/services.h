// What an instruction may ask of the machine, beyond its registers.
#pragma once

#include <string>

#include "code/decoder.h"

namespace sim {

std::string who(const Step& step, int lane);  // "Thread 5 of block 3"

// For an instruction of a whole warp. True once all 32 lanes are in the step. Until then the
// instruction must return at once, and it is executed again when the rest have come.
bool meet_whole_warp(const Instruction& in, Step& step);

// An address operand with the instruction's offset added.
void addresses_of(const Instruction& in, const Operand& base, const Step& step,
                  uint64_t (&addresses)[32]);

// Checks and counts one aligned load or store by each of `lanes`, and moves its bytes, 16 at most.
// A load returns false if it found unwritten memory. Then the instruction must return at once.
using Vector = unsigned char[16];
bool load_for_warp(const Instruction& in, Step& step, Lanes lanes, Space space,
                   const uint64_t (&addresses)[32], size_t bytes, Vector (&values)[32]);
void store_for_warp(const Instruction& in, Step& step, Lanes lanes, Space space,
                    const uint64_t (&addresses)[32], size_t bytes, const Vector (&values)[32]);

}  // namespace sim
