// Makes a Routine of a function: decodes it, orders its blocks, and gives its registers slots.
#pragma once

#include "code/routine.h"

namespace sim {

// Until the registers are allocated, the slot of a register's Operand is its number here.
class Linker {
 public:
  Linker(Kernel::Code& kernel, Routine& routine);
  void link();

  Kernel::Code& kernel;
  Routine& routine;

  Operand register_numbered(uint64_t number) const;
  Operand spare_register(Width width);
  Operand carry();
  Operand constant(uint64_t bits, Width width);

  // Null for what lies in no frame.
  const unsigned* local_array_of(const Variable& variable) const;
  // For `add.u64 d, %SP, offset`, which is how nvcc points to one of a frame's arrays.
  std::optional<std::pair<unsigned, size_t>> local_array_at(const Statement& statement) const;

  // The statement that a label stands before, as seen from the one that is being decoded.
  const Label* label(const std::string& name) const;

 private:
  std::vector<Width> widths_;
  std::optional<Operand> carry_;
  std::map<std::pair<uint64_t, Width>, Operand> constants_;
  std::map<const Variable*, unsigned> local_arrays_;
  std::map<uint64_t, bool> frame_pointers_;  // by register: whether it is %SPL, and not %SP
  std::map<size_t, unsigned> depot_arrays_;  // by offset
  size_t depot_bytes_ = 0;
  unsigned scope_ = 0;

  void lay_out_frame();
  void divide_depot(const Variable& depot);
};

Width width_of(Type type);

// The instructions that the linker needs of the machine.
Instruction branch_to(uint32_t target, const Location* location);
Instruction end_of_function();
void refuse_unknown(const Instruction& in, Step& step);
Execute special_register(std::string_view name, uint32_t& mode);  // null if it is unknown
void point_into_frame(const Instruction& in, Step& step);  // to local array `mode`, at `offset`

}  // namespace sim
