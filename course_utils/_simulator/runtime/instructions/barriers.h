// Barriers of a block or a cluster. As on a GPU, nobody waits for a thread that has exited.
#pragma once

#include <span>

#include "machine/threads.h"

namespace sim {

// The mode of bar and barrier. The operands are any result and vote, the id, and any count.
struct BarrierMode {
  enum Kind : uint8_t { kSync, kArrive, kCount, kAll, kAny } kind;
  bool has_count, is_aligned;
  uint8_t unused;
};

// block_barriers.cpp
void leave_barriers(Warp& warp, Lanes exited);
void open_barrier(std::span<Warp* const> warps, State state);  // and hands out any vote's result

// named_barriers.cpp
void arrive_at_named_barrier(const Instruction& in, Step& step, uint32_t id, uint32_t threads);
[[noreturn]] void report_endless_barrier(const Instruction& in, const Step& step);

// cluster_barriers.cpp
void leave_cluster_barrier(Warp& warp, Lanes exited);

}  // namespace sim
