// A vector clock: for each thread of the launch, up to when its accesses are known.
//
// Time ticks whenever threads synchronise, and starts again with each cluster. A clock never
// changes once made. It is a tree over the blocks, whose branches are shared with other clocks, so
// that a join costs only as much as the two differ.
#pragma once

#include <memory>
#include <vector>

#include "code/instruction.h"

namespace sim {

using Time = uint32_t;

struct Knowledge;
using Clock = std::shared_ptr<const Knowledge>;  // null if it knows nothing

struct Knowledge {
  std::vector<Clock> branches;

  // A leaf is about one block.
  Time of_all = 0;
  std::vector<Time> threads;
  std::vector<unsigned> phases;  // for each of its mbarriers, how many have ended
};

Clock clock_of_block(unsigned block, Knowledge leaf);
Clock joined(const Clock& a, const Clock& b);
Lanes lanes_included(const Clock& clock, unsigned warp, Lanes lanes, Time time);
unsigned phases_included(const Clock& clock, unsigned block, unsigned barrier);

enum class Scope : uint8_t { kBlock, kCluster, kDevice };
constexpr int kScopes = 3;

// What some lanes of a warp know, beyond what their whole warp and block do.
struct View {
  // What a signal would pass on: this clock, and its thread's own accesses up to that time.
  struct Fence {
    Clock known;
    Time time = 0;
  };

  Lanes lanes;
  Clock learned;
  Fence fences[kScopes];
};

}  // namespace sim
