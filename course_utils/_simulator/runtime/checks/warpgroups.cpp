// Where a warpgroup meets, and setmaxnreg.
#include "checks/warpgroups.h"

#include <string.h>

#include <algorithm>

#include "machine/card.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/services.h"
#include "memory/site.h"

namespace sim {
namespace {

constexpr unsigned kWarpgroupThreads = 32 * kWarpgroupWarps;
constexpr unsigned kMostWarpgroups = kMaxThreads / kWarpgroupThreads, kMostRegisters = 256;

ClusterState<std::vector<Warpgroup>> warpgroups;

// A kernel gets as many as it can. The limit of 255 takes 256, since they are dealt out in eights.
int starting_registers() {
  return std::min<int>(kRegistersOfMultiprocessor / grid.threads.volume() / 8 * 8, kMostRegisters);
}

// For each thread of one warpgroup. The pool holds only what the block's own warps have given up.
int spare_registers(Block& block) {
  int spare = 0;
  for (unsigned number = 0; number < grid.threads.volume() / kWarpgroupThreads; number++) {
    spare += starting_registers() - warpgroup_of(block, number).registers;
  }
  return spare;
}

}  // namespace

Warpgroup& warpgroup_of(Block& block, unsigned number) {
  if (warpgroups->empty()) warpgroups->resize(cluster.blocks.size() * kMostWarpgroups);
  Warpgroup& group = (*warpgroups)[block.rank * kMostWarpgroups + number];
  if (!group.warps) {
    group.warps = &block.warps[number * kWarpgroupWarps];
    group.registers = starting_registers();
  }
  return group;
}

Warpgroup& warpgroup_of(const Instruction& in, const Step& step) {
  const unsigned number = step.warp->rank / kWarpgroupWarps, threads = grid.threads.volume();
  if ((number + 1) * kWarpgroupThreads <= threads) return warpgroup_of(*step.warp->block, number);
  fault("partial warpgroup",
        text("%s calls %s, but its warpgroup has only %u threads", who(step).c_str(),
             opcode_of(in).c_str(), threads % kWarpgroupThreads));
}

Warpgroup* meet_warpgroup(const Instruction& in, Step& step) {
  Warpgroup& group = warpgroup_of(in, step);
  if (!meet_whole_warp(in, step)) return nullptr;
  if (group.waiting == 0)
    std::tie(group.in, group.first_waiting) = std::pair(&in, 32 * step.warp->number);
  if (group.in != &in &&
      (strcmp(group.in->name, in.name) || in.offset != group.in->offset || !in.operands.empty())) {
    fault("partial warpgroup",
          text("%s calls %s, and %s of the same warpgroup calls %s elsewhere",
               who(group.first_waiting).c_str(), opcode_of(*group.in).c_str(),
               thread_name(32 * step.warp->number).c_str(), opcode_of(in).c_str()),
          {group.in, "one"}, {&in, "other"});
  }
  group.steps[step.warp->rank % kWarpgroupWarps] = step;
  if (group.waiting == kWarpgroupWarps - 1) return &group;
  group.waiting++;
  park(in, step, State::kAtWarpgroup);
  return nullptr;
}

void let_warpgroup_go(Warpgroup& group, Step& last) {
  group.waiting = 0;
  park(*running.in, last, State::kAtWarpgroup);
  for (unsigned which = 0; which < kWarpgroupWarps; which++)
    let_pass(group.warps[which], State::kAtWarpgroup);
  yield_warp();
}

void set_registers(const Instruction& in, Step& step) {
  Warpgroup* group = meet_warpgroup(in, step);
  if (!group) return;
  const int count = in.offset;
  if (in.mode ? count < group->registers : count > group->registers) {
    fault("register count",
          text("%s has %d registers, and cannot %s to %d", who(32 * group->warps->number).c_str(),
               group->registers, in.mode ? "grow" : "shrink", count));
  }
  Block& block = *step.warp->block;
  if (count - group->registers > spare_registers(block)) return park(in, step, State::kAtRegisters);
  group->registers = count;
  for (Warp& warp : block.warps) let_retry(warp, State::kAtRegisters);
  let_warpgroup_go(*group, step);
}

void report_other_arguments(const Warpgroup& group, Thread thread) {
  fault("partial warpgroup",
        text("%s calls %s, and %s of the same warpgroup calls it with other arguments",
             who(32 * group.warps->number).c_str(), opcode_of(*group.in).c_str(),
             thread_name(thread.number()).c_str()));
}

void report_missing_warp(const Instruction& in, const Step& step) {
  const Warp* missing = warpgroup_of(in, step).warps;
  while (!missing->paths.empty() && missing->paths[0].state == State::kAtWarpgroup) missing++;
  const bool is_waiting = !missing->paths.empty();
  fault("partial warpgroup",
        text("%s calls %s, but %s of the same warpgroup never gets there", who(step).c_str(),
             opcode_of(in).c_str(), thread_name(32 * missing->number).c_str()),
        {&in, is_waiting ? "waits" : ""}, {is_waiting ? missing->paths[0].at : nullptr, "missing"});
}

void report_missing_registers(const Instruction& in, const Step& step) {
  const Warpgroup& group = warpgroup_of(in, step);
  fault("registers never come",
        text("%s waits for ever to grow from %d registers to %d. The other warpgroups leave it %d "
             "at most",
             who(32 * group.warps->number).c_str(), group.registers, int(in.offset),
             group.registers + spare_registers(*step.warp->block)));
}

}  // namespace sim
