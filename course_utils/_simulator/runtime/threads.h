// The threads, warps and blocks that are running. Clusters run one after another, and a launch
// without clusters has clusters of one block.
#pragma once

#include <sim/runtime.h>

#include <vector>

#include "fiber.h"

namespace sim {

enum class State { kNew, kReady, kAtBarrier, kAtExchange, kAtClusterBarrier, kExited };

struct Block;
struct Warp;

struct Thread {
  Fiber* fiber;
  Block* block;
  Warp* warp;
  uint3 index;
  int lane;
  State state = State::kNew;

  // The warp exchange that it waits in, or has just left.
  unsigned mask = 0;
  int source_lane = 0;
  uint64_t offer = 0;
  Exchange received = {};

  unsigned cluster_arrivals = 0;
};

struct Warp {
  Thread* lanes;
  int width;
  unsigned live;
  unsigned waiting = 0;
};

struct Block {
  uint3 index;
  unsigned rank;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  unsigned live = 0, waiting = 0;
  unsigned votes = 0, last_votes = 0;
};

struct Cluster {
  std::vector<Block> blocks;
  unsigned live = 0, arrived = 0, barriers_passed = 0;
};

extern Cluster cluster;
extern Thread* current;  // null while host code runs

// scheduler.cpp
void run_cluster(const Kernel& kernel, const Configuration& configuration, uint3 first_block);
void wait_in(State state);
void let_others_run();
bool is_built_in_variable(uintptr_t address);

// synchronisation.cpp
void leave_meetings(Thread& thread);

}  // namespace sim
