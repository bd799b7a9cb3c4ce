// Each PTX instruction as the timing model sees it. Its operands and its latency come from the PTX,
// and what it takes of the SM from the machine code that ptxas made of it.
//
// ptxas may reorder the instructions of a region as it likes, but moves none from one region to
// another. A region ends at a branch that it has not predicated or unrolled, and at a barrier.
#pragma once

#include <array>
#include <string_view>

#include "code/cubin.h"
#include "code/routine.h"
#include "code/spelling.h"

namespace sim {

// Each of an SM's four schedulers has one of each, or a quarter of the constant cache. Float
// arithmetic is bound by issue alone.
enum class Pipe : uint8_t { kLogic, kMultiply, kDouble, kSpecial, kConstant, kTensor };
constexpr int kPipes = int(Pipe::kTensor) + 1;

// That the SM takes for each address of a constant load, and for each value of a match. It is read
// from whole kernels' times. tools/calibration prints it too.
constexpr double kCyclesOfValue = 2;

enum class Kind : uint8_t {
  kArithmetic,
  kBranch,
  kShuffle,
  kLoad,
  kStore,
  kAtomic,
  kAsyncCopy,
  kBulkLoad,
  kBulkStore,
  kCommitCopies,
  kAwaitCopies,
  kArriveAfterCopies,
  kProduct,  // a wgmma
  kCommitProducts,
  kAwaitProducts,
  kFence,
  kArrive,  // at a gate. These two are events of a trace, and no instructions.
  kAwait,
};

struct Op {
  Kind kind = Kind::kArithmetic;
  float latency = 0;
  bool ends_region = false;
  uint8_t unrolled = 1;  // it ends one only every so many times

  // Of the machine instructions that are charged to it, each time that it runs.
  float issues = 0;
  std::array<float, kPipes> busy = {};  // cycles
  float l1_cycles = 0;                  // beside its own request's
  float spill_loads = 0, spill_stores = 0;

  // ptxas makes vectors of neighbouring shared accesses, and keeps some local arrays in registers.
  float share_made = 1;  // of its accesses
  uint8_t width = 0;

  uint8_t loads_in_flight =
      0;  // the most that its machine code has, if it has to wait between them

  float multiplications = 0;  // of a product, in mma instructions of 16 by 8 by 16
  bool is_double = false, is_division = false, is_floating = false;
  bool is_read_only = false;  // so that it may pass a store
  bool skips_l1 = false;
  bool swaps = false;  // an atomic that ptxas makes of a loop, which tries until nobody interferes
  bool is_combined = false;   // an atomic that ptxas makes once for the warp, as its address is one
  bool counts_lanes = false;  // an atomic that serves all the lanes on one address at once
  bool is_in_loop = false;
  bool bounds_loop = false;      // a branch back to its start, or past all of it
  bool skips_slow_path = false;  // that loop is a library's, as for the sinf of a huge value
  int pending_groups = 0;        // that a wait leaves

  std::vector<uint32_t> sources, results;  // slots, numbered through all of a kernel's routines
  int address = -1, guard = -1;            // likewise
  const Instruction* in = nullptr;
  uint32_t line = 0;  // its place in Ops::lines

  bool stores() const { return kind == Kind::kStore || kind == Kind::kBulkStore; }
};

// Machine instructions that run one after another.
struct MachineBlock {
  struct Member {
    const MachineInstruction* in;
    uint32_t op;   // that it was made from
    float copies;  // of that op, which share its runs; or 0 if it says nothing of the block's
  };
  std::vector<Member> members;
};

struct Ops {
  std::vector<Op> all;  // the first two are kArrive and kAwait
  std::vector<MachineInstruction> machine_code;
  std::vector<MachineBlock> machine_blocks;
  std::vector<const Location*> lines;  // as the learner wrote them, and not in a library's headers
  size_t slots = 0;
};

// kinds.cpp
Op op_of(const Instruction& in);

// lowering.cpp. Adds an Op for each of its instructions, in order. Those of a library's function,
// such as pow, get the line of the op that first calls it.
void lower(const Routine& routine, Ops& ops, uint32_t call);

// matching.cpp. For the routine whose ops start at `first`, and whose PTX lines hold those.
using OpsByLine = std::multimap<unsigned, uint32_t>;
void match_machine_code(const Routine& routine, uint32_t first, const OpsByLine& by_line, Ops& ops);

// charging.cpp. Given how often each op has run, it charges them for all the machine instructions.
void charge_machine_code(Ops& ops, const std::vector<double>& runs);

}  // namespace sim
