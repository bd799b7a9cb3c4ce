// What an instruction may ask of the machine, beyond its registers.
#pragma once

#include <optional>
#include <string>

#include "code/decoder.h"

namespace sim {

std::string who(const Step& step, int lane);  // "Thread 5 of block 3"

// For an instruction of a whole warp. True once all 32 lanes are in the step. Until then the
// instruction must return at once, and it is executed again when the rest have come.
bool meet_whole_warp(const Instruction& in, Step& step);
void synchronise_warp(Step& step);  // orders its lanes' accesses, as __syncwarp does

// The generic addresses that an operand gives in that space.
using Addresses = uint64_t[32];
void addresses_of(const Step& step, const Operand& base, int64_t offset, Space space,
                  Addresses& addresses);

// Checks and counts one aligned load or store by each of `lanes`, and moves its bytes, 16 at most.
// A load returns the lanes whose value is undefined, or nothing if it must wait at unwritten memory.
// Then the instruction must return at once.
using Vector = unsigned char[16];
std::optional<Lanes> load_for_warp(const Instruction& in, Step& step, Lanes lanes, Space space,
                                   const Addresses& addresses, size_t bytes, Vector (&values)[32]);
void store_for_warp(const Instruction& in, Step& step, Lanes lanes, Space space,
                    const Addresses& addresses, size_t bytes, Vector (&values)[32]);

}  // namespace sim
