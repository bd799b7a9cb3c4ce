// Plays traces on a model of one SM, which has its share of L2 and of main memory.
//
// Within a region an instruction starts once its operands are there and its units are free, as
// ptxas would have arranged. The next region starts when the last of them has been issued.
#pragma once

#include <array>

#include "timing/traffic.h"

namespace sim {

// What may cost a launch time. A replay can leave one out, to see what mending it would gain.
enum class Cause : uint8_t {
  kSerialLoads,
  kUncoalescedLoads,
  kUncoalescedStores,
  kManyLoads,
  kBankConflicts,
  kLocalMemory,
  kSpills,
  kAtomics,
  kCopyWait,
  kDouble,
  kArithmetic,
  kFewLanes,
  kBarriers,
  kManyValues,
  kNone,
};
constexpr int kCauses = int(Cause::kNone);

struct Relief {
  Cause cause = Cause::kNone;
  uint32_t line = 0;  // for the causes that are mended a line at a time
};

enum class Unit : uint8_t {
  kIssue,
  kSpecial,
  kDouble,
  kTensor,
  kL1,
  kL2,
  kDram,
  kAtomics,
  kBlocks
};
constexpr int kUnits = int(Unit::kBlocks) + 1;

struct Schedule {
  std::vector<const BlockTrace*> blocks;  // in the order that they start
  unsigned resident;
  double crowding;    // how many of the SM's blocks each stands for
  double chip_share;  // the SM's, of what all SMs share
  size_t l1_bytes;
};

// What one cause costs at one line. `amount` over `count` is the figure that its words quote.
struct Blame {
  double cycles = 0, amount = 0, count = 0;
};
using Blames = std::vector<std::array<Blame, kCauses>>;  // by line

struct Outcome {
  double cycles;
  std::array<double, kUnits> busy;  // each one's share of the time
  Blames blames;
  double warps;  // that the blames are of
  double dram_bytes_per_block;
};

Outcome replay(const Sample& sample, const ArrayTraffic& traffic, const Schedule& schedule,
               Relief relief = {});

}  // namespace sim
