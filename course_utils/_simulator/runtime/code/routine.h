// A kernel's functions, ready to run.
#pragma once

#include <map>
#include <optional>

#include "code/instruction.h"
#include "code/program.h"
#include "ptx/syntax.h"

namespace sim {

// A loop that goes round until another thread changes what it reads, and does nothing else.
struct Wait {
  unsigned polls = 0;
  std::optional<Operand> count;  // if it has one poll, and ends when that finds at least this
  unsigned beyond_count = 0;     // 1 if it must find more than that
  std::optional<uint32_t> exit;  // the first instruction after it
};

struct LocalArray {
  size_t offset, bytes;  // in a thread's part of the frame
};

struct Call {
  const Function* callee;                    // null if it goes through a pointer
  std::vector<unsigned> results, arguments;  // the caller's local arrays
};

struct Routine {
  const Function* function;
  std::vector<Instruction> code;  // a branch goes back only from the end of a loop
  std::vector<Slot> constants;
  size_t slots = 0;
  std::vector<Operand> unset;  // the registers that it may read before it has written them
  std::vector<Wait> waits;     // numbered from 1
  std::vector<Call> calls;

  size_t local_bytes = 0;
  std::vector<LocalArray> local_arrays;
  std::vector<unsigned> results, parameters;  // among those
  unsigned depot = 0;                         // likewise: all that the function itself declares
};

struct SharedArray : Array {  // it begins at a shared address
  size_t alignment;
};

struct Kernel::Code {
  Program& program;
  const Function& entry;
  std::vector<std::string> parameter_names;
  bool is_from_triton;           // then its compiler answers for shared memory, barriers and wgmma
  std::vector<char> parameters;  // of the launch that is running

  std::vector<SharedArray> shared_arrays;  // the dynamic one is the last, and each launch sizes it
  std::map<const Variable*, uint64_t> addresses;  // of those, and of the parameters
  std::map<const Function*, Routine> routines;

  const Routine& routine_of(const Function& function);  // decoded on first use
};

// program.cpp
uint64_t address_of(Program& program, const Variable& variable);  // global or constant
const Function* function_at(Program& program, uint64_t address);  // null if it is none

// shared_layout.cpp
void lay_out_shared_memory(Kernel& kernel);

}  // namespace sim
