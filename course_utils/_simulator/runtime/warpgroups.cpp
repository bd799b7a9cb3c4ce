// Where a warpgroup meets, and setmaxnreg.
#include "warpgroups.h"

#include <string.h>

#include <algorithm>

#include "fault.h"

namespace sim {
namespace {

constexpr int kRegistersOfMultiprocessor = 65536, kFewestRegisters = 24, kMostRegisters = 256;

std::vector<Warpgroup> warpgroups;  // of the cluster, made on first use

// A kernel gets as many as it can. The limit of 255 takes 256, since they are dealt out in eights.
int starting_registers() {
  return std::min<int>(kRegistersOfMultiprocessor / cluster.threads_per_block / 8 * 8,
                       kMostRegisters);
}

// For each thread of one warpgroup. The pool holds only what the block's own warps have given up.
int spare_registers() {
  int spare = 0;
  for (unsigned i = 0; i < cluster.threads_per_block / kWarpgroupThreads; i++) {
    spare += starting_registers() - warpgroup_of(current->block->rank, i).registers;
  }
  return spare;
}

bool operator==(Matrix a, Matrix b) {
  return a.first == b.first && a.packet_stride == b.packet_stride &&
         a.group_stride == b.group_stride;
}

void check_agreement(const Warpgroup& group, const GroupInstruction& mine, uintptr_t code) {
  const GroupInstruction& first = group.instruction;
  const bool same_name = first.name == mine.name || !strcmp(first.name, mine.name);
  if (same_name && first.count == mine.count && first.flag == mine.flag && first.a == mine.a &&
      first.b == mine.b) {
    return;
  }
  const std::string other = same_name ? "it with other arguments" : mine.name;
  fault("partial warpgroup",
        text("%s calls %s, and %s of the same warpgroup calls %s",
             who(group.first_waiting->number).c_str(), first.name,
             thread_name(current->number).c_str(), other.c_str()),
        {group.first_waiting->waiting_at, "one"}, {code, "other"});
}

void report_missing_thread(const Warpgroup& group) {
  const Thread* missing = group.threads;
  while (missing == current || missing->state == State::kAtWarpgroup) missing++;
  const bool is_waiting = missing->state != State::kExited;
  fault("partial warpgroup",
        text("%s calls %s, but %s of the same warpgroup never gets there", who().c_str(),
             group.instruction.name, thread_name(missing->number).c_str()),
        {current->waiting_at, is_waiting ? "waits" : ""},
        {is_waiting ? missing->waiting_at : 0, "missing"});
}

void change_registers(Warpgroup& group, uintptr_t) {
  const int count = group.instruction.count;
  const bool grows = group.instruction.flag;
  const std::string first = who(group.threads->number);
  if (grows ? count < group.registers : count > group.registers) {
    fault("register count", text("%s has %d registers, and cannot %s to %d", first.c_str(),
                                 group.registers, grows ? "grow" : "shrink", count));
  }
  while (count - group.registers > spare_registers()) {
    if (wait_in(State::kAtRegisters)) continue;
    fault("registers never come",
          text("%s waits for ever to grow from %d registers to %d. The other warpgroups leave it "
               "%d at most",
               first.c_str(), group.registers, count, group.registers + spare_registers()));
  }
  group.registers = count;
  for (Thread& thread : current->block->threads) {
    if (thread.state == State::kAtRegisters) thread.state = State::kReady;
  }
}

}  // namespace

Warpgroup& warpgroup_of(unsigned block_rank, unsigned number) {
  if (warpgroups.empty()) warpgroups.resize(cluster.blocks.size() * kMaxWarpgroups);
  Warpgroup& group = warpgroups[block_rank * kMaxWarpgroups + number];
  if (!group.threads) {
    group.threads = &cluster.blocks[block_rank].threads[number * kWarpgroupThreads];
    group.number = number;
    group.registers = starting_registers();
  }
  return group;
}

Warpgroup& my_warpgroup(const char* instruction) {
  const unsigned number = (current->number - current->block->first_thread) / kWarpgroupThreads;
  if ((number + 1) * kWarpgroupThreads > cluster.threads_per_block) {
    fault("partial warpgroup",
          text("%s calls %s, but its warpgroup has only %u threads", who().c_str(), instruction,
               cluster.threads_per_block % kWarpgroupThreads));
  }
  return warpgroup_of(current->block->rank, number);
}

void execute_as_warpgroup(const GroupInstruction& instruction, void (*work)(Warpgroup&, uintptr_t),
                          uintptr_t code) {
  take_step();
  Warpgroup& group = my_warpgroup(instruction.name);
  current->waiting_at = code;
  if (group.waiting++ == 0) {
    group.first_waiting = current;
    group.instruction = instruction;
  }
  check_agreement(group, instruction, code);
  group.sums[current - group.threads] = instruction.sums;
  if (group.waiting < kWarpgroupThreads) {
    if (!wait_in(State::kAtWarpgroup)) report_missing_thread(group);
    return;
  }
  work(group, code);
  group.waiting = 0;
  for (unsigned i = 0; i < kWarpgroupThreads; i++) group.threads[i].state = State::kReady;
  let_others_run();  // so that the first warp leads again
}

void set_registers(int count, bool grows) {
  if (count < kFewestRegisters || count > kMostRegisters || count % 8) {
    fault("register count", text("%s asks for %d registers", who().c_str(), count));
  }
  execute_as_warpgroup({grows ? "grow_registers" : "shrink_registers", count, grows},
                       change_registers, CALLER);
}

void forget_warpgroups() { warpgroups.clear(); }

}  // namespace sim
