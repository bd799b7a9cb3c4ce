// What ptxas is likely to make of each PTX instruction, as far as time goes.
//
// ptxas may reorder the instructions of a region as it likes, but moves none from one region to
// another. A region ends at a branch that it cannot predicate or unroll, and at a barrier.
#pragma once

#include <string_view>

#include "code/routine.h"

namespace sim {

// Each of an SM's four schedulers has one of each. Float arithmetic is bound by issue alone.
enum class Pipe : uint8_t { kLogic, kMultiply, kDouble, kSpecial, kTensor, kNone };
constexpr int kPipes = int(Pipe::kNone);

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
  Pipe pipe = Pipe::kNone;
  float issues = 0, latency = 0;
  float busy = 0;          // cycles of its pipe
  float shared_bytes = 0;  // that a wgmma reads, for each warp
  bool ends_region = false;
  uint8_t unrolled = 1;  // it ends one only every so many times

  bool is_double = false, is_division = false, is_floating = false;
  bool is_read_only = false;  // so that it may pass a store
  bool skips_l1 = false;
  bool is_in_loop = false;
  int pending_groups = 0;  // that a wait leaves

  // For a shared access: bit 3 + n says that the region has a like one, n words further on.
  uint8_t neighbours = 0, earlier_neighbours = 0;

  std::vector<uint32_t> sources, results;  // slots, numbered through all of a kernel's routines
  int address = -1;                        // likewise
  const Instruction* in = nullptr;
  uint32_t line = 0;  // its place in Ops::lines
};

struct Ops {
  std::vector<Op> all;                 // the first two are kArrive and kAwait
  std::vector<const Location*> lines;  // as the learner wrote them, and not in a library's headers
  size_t slots = 0;
};

// An instruction's name, "ld.global.f32", by its parts.
struct Spelling {
  std::string_view name;

  std::string_view opcode() const { return name.substr(0, name.find('.')); }
  bool is(std::initializer_list<std::string_view> opcodes) const;
  bool has(std::initializer_list<std::string_view> modifiers) const;  // any of them
};

// costs.cpp
Op price(const Instruction& in, bool has_reciprocal);

// lowering.cpp. Adds an Op for each of its instructions, in order.
void lower(const Routine& routine, Ops& ops);

}  // namespace sim
