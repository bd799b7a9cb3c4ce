#include <algorithm>
#include <queue>

#include "code/analysis.h"

namespace sim {
namespace {

struct Interval {
  uint32_t first = UINT32_MAX, last = 0;

  void include(uint32_t place) {
    first = std::min(first, place);
    last = std::max(last, place);
  }
};

// Each register's, from its first use to its last. Lanes that have parted use a slot's other words,
// so it is enough that each thread's registers are apart.
std::vector<Interval> live_intervals(const Routine& routine, const Liveness& liveness,
                                     size_t count) {
  std::vector<Interval> intervals(count);
  for (uint32_t place = 0; place < routine.code.size(); place++) {
    for_each_register(routine.code[place],
                      [&](Operand used) { intervals[used.slot].include(place); });
  }
  for (size_t number = 0; number < liveness.blocks.size(); number++) {
    const BasicBlock& block = liveness.blocks[number];
    for (const uint32_t live : liveness.live_in[number]) intervals[live].include(block.begin);
    for (const uint32_t next : block.successors) {
      for (const uint32_t live : liveness.live_in[next]) intervals[live].include(block.end - 1);
    }
  }
  return intervals;
}

}  // namespace

// A register is live from each block that reads it first, back to the blocks that write it.
Liveness::Liveness(const std::vector<Instruction>& code, size_t registers)
    : blocks(basic_blocks(code)), live_in(blocks.size()) {
  std::vector<std::vector<uint32_t>> readers(registers), writers(registers);
  for (uint32_t block = 0; block < blocks.size(); block++) {
    const auto has = [=](const std::vector<uint32_t>& list) {
      return !list.empty() && list.back() == block;
    };
    for (uint32_t place = blocks[block].begin; place < blocks[block].end; place++) {
      for_each_register(code[place], [&](Operand used) {
        if (used.is_written || has(writers[used.slot]) || has(readers[used.slot])) return;
        readers[used.slot].push_back(block);
      });
      for_each_register(code[place], [&](Operand used) {
        if (!used.is_written || code[place].is_guarded || has(writers[used.slot])) return;
        writers[used.slot].push_back(block);
      });
    }
  }
  const auto predecessors = predecessors_of(blocks);
  for (uint32_t number = 0; number < registers; number++) {
    for (std::vector<uint32_t>& open = readers[number]; !open.empty();) {
      const uint32_t block = open.back();
      open.pop_back();
      if (!live_in[block].empty() && live_in[block].back() == number) continue;
      live_in[block].push_back(number);
      for (const uint32_t before : predecessors[block]) {
        if (!std::ranges::binary_search(writers[number], before)) open.push_back(before);
      }
    }
  }
}

void mark_unused_results(std::vector<Instruction>& code, size_t registers) {
  std::vector<bool> is_read(registers);
  for (const Instruction& in : code) {
    for_each_register(in, [&](Operand used) {
      if (!used.is_written) is_read[used.slot] = true;
    });
  }
  for (Instruction& in : code) {
    in.is_result_used = std::ranges::any_of(
        in.operands, [&](Operand used) { return used.is_written && is_read[used.slot]; });
  }
}

// No instruction writes a slot that one of its other registers has.
void allocate_registers(Routine& routine, const Liveness& liveness,
                        const std::vector<Width>& widths) {
  const std::vector<Interval> intervals = live_intervals(routine, liveness, widths.size());
  std::vector<uint32_t> order, slots(widths.size());
  for (uint32_t number = 0; number < widths.size(); number++) {
    if (intervals[number].first != UINT32_MAX) order.push_back(number);
  }
  std::ranges::stable_sort(order, {}, [&](uint32_t number) { return intervals[number].first; });

  using Ending = std::pair<uint32_t, uint32_t>;  // when, and which register
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> in_use;
  std::map<Width, std::vector<uint32_t>> free_slots;
  for (const uint32_t number : order) {
    for (; !in_use.empty() && in_use.top().first < intervals[number].first; in_use.pop()) {
      free_slots[widths[in_use.top().second]].push_back(slots[in_use.top().second]);
    }
    if (std::vector<uint32_t>& free = free_slots[widths[number]]; free.empty()) {
      slots[number] = routine.slots;
      routine.slots += widths[number] == Width::kDoubleWord ? 2 : 1;
    } else {
      slots[number] = free.back();
      free.pop_back();
    }
    in_use.push({intervals[number].last, number});
  }

  const auto assign = [&](Operand& operand) { operand.slot = slots[operand.slot]; };
  for (Instruction& in : routine.code) for_each_register(in, assign);
  for (Wait& wait : routine.waits) {
    if (wait.count && !wait.count->is_constant) assign(*wait.count);
  }
  for (const uint32_t number : liveness.live_in[0]) {
    routine.unset.push_back({slots[number], widths[number]});
  }
}

}  // namespace sim
