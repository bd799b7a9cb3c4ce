// What is worked out about a function before it runs.
#pragma once

#include "code/routine.h"

namespace sim {

// Instructions that run one after another.
struct BasicBlock {
  uint32_t begin, end;
  std::vector<uint32_t> successors;
};

inline bool may_fall_through(const Instruction& in) {
  return in.is_guarded || (in.role != Role::kBranch && in.role != Role::kReturn);
}

// control_flow.cpp
std::vector<BasicBlock> basic_blocks(const std::vector<Instruction>& code);
// Those from which `latch` can be reached without passing `header`, and those two.
std::vector<uint32_t> loop_body(const std::vector<std::vector<uint32_t>>& predecessors,
                                uint32_t header, uint32_t latch);
std::vector<std::vector<uint32_t>> predecessors_of(const std::vector<BasicBlock>& blocks);
// Puts each block after all that lead to it, and a loop's exits after its one back edge. Lanes that
// have parted then meet again if those that are furthest behind always run first.
void order_blocks(std::vector<Instruction>& code);

// registers.cpp
class Liveness {
 public:
  Liveness(const std::vector<Instruction>& code, size_t registers);

  std::vector<BasicBlock> blocks;
  std::vector<std::vector<uint32_t>> live_in;  // for each block, the registers, in order
};

void mark_unused_results(std::vector<Instruction>& code, size_t registers);
// nvcc names a new register for each value. Sharing slots keeps a warp's within the CPU's cache.
void allocate_registers(Routine& routine, const Liveness& liveness,
                        const std::vector<Width>& widths);

template <class InstructionOrConst, class Visit>
void for_each_register(InstructionOrConst& in, Visit visit) {
  if (in.is_guarded && !in.guard.is_constant) visit(in.guard);
  for (auto& operand : in.operands) {
    if (!operand.is_constant) visit(operand);
  }
}

// overtaking.cpp
bool may_be_overtaken(const Routine& routine, const Instruction& access);

// waits.cpp
void find_waits(Routine& routine, const Liveness& liveness);

}  // namespace sim
