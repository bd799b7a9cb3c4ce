// Four warps that act as one: for wgmma, and to change their registers.
#pragma once

#include <deque>

#include "checks/order.h"

namespace sim {

constexpr unsigned kWarpgroupWarps = 4;

struct Product {
  const Instruction* in;
  Time finished[kWarpgroupWarps];  // when each warp's wait covered it, or kInFlight
};

struct WarpProducts {
  unsigned fences = 0;
  unsigned committed = 0, finished = 0;  // how many of the warpgroup's products
  std::deque<unsigned> group_ends;       // of the groups that it has not waited for
};

struct Warpgroup {
  Warp* warps = nullptr;
  int registers;  // for each thread

  unsigned waiting = 0;  // warps, at this instruction:
  const Instruction* in;
  unsigned first_waiting;
  Step steps[kWarpgroupWarps];

  std::vector<Product> products;  // numbered from 1
  WarpProducts of_warps[kWarpgroupWarps];

  unsigned number() const { return warps->rank / kWarpgroupWarps; }  // in its block
};

Warpgroup& warpgroup_of(Block& block, unsigned number);
Warpgroup& warpgroup_of(const Instruction& in, const Step& step);  // a fault if it is not whole

// Non-null for the last of the four warps to come, which does the work for all and then lets them go.
Warpgroup* meet_warpgroup(const Instruction& in, Step& step);
void let_warpgroup_go(Warpgroup& group, Step& last);

void set_registers(const Instruction& in,
                   Step& step);  // to `offset`. Its mode is whether it grows.

[[noreturn]] void report_other_arguments(const Warpgroup& group, Thread thread);
[[noreturn]] void report_missing_warp(const Instruction& in, const Step& step);
[[noreturn]] void report_missing_registers(const Instruction& in, const Step& step);

}  // namespace sim
