// Runs a cluster's threads, one at a time, until all have exited.
//
// Each warp runs as far ahead as it can before the next one starts. That is a legal schedule and
// a harsh one: code that lacks a barrier seldom gets away with it.
#include "fault.h"
#include "memory.h"
#include "threads.h"

// Cells see these as constants.
#pragma GCC visibility push(default)
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}
#pragma GCC visibility pop

namespace sim {

Cluster cluster;
Thread* current;

namespace {

const Kernel* running_kernel;
bool deadlocked;
bool turn_given_up;

uint3 position_of(unsigned number, dim3 size) {
  return {number % size.x, number / size.x % size.y, number / (size.x * size.y)};
}

void thread_body() {
  running_kernel->run(running_kernel->arguments);
  current->state = State::kExited;
  leave_meetings(*current);
}

void create_block(Block& block, unsigned rank, uint3 index, dim3 size) {
  const unsigned count = size.x * size.y * size.z;
  block.index = index;
  block.rank = rank;
  block.live = count;
  block.waiting = block.votes = 0;
  block.threads.resize(count);
  block.warps.resize((count + 31) / 32);
  for (unsigned first = 0; first < count; first += 32) {
    const int width = count - first < 32 ? count - first : 32;
    block.warps[first / 32] = {&block.threads[first], width, ~0u >> (32 - width)};
  }
  for (unsigned i = 0; i < count; i++) {
    Fiber& fiber = Fiber::numbered(rank * count + i, thread_body);
    block.threads[i] = {&fiber, &block, &block.warps[i / 32], position_of(i, size), int(i % 32)};
  }
  cluster.live += count;
}

void run(Thread& thread) {
  const bool is_new = thread.state == State::kNew;
  thread.state = State::kReady;
  threadIdx = thread.index;
  current = &thread;
  is_new ? thread.fiber->start() : thread.fiber->resume();
  current = nullptr;
}

// Returns whether any lane could run.
bool run(Warp& warp) {
  turn_given_up = false;
  for (bool any_ran = false;; any_ran = true) {
    bool ran = false;
    for (int lane = 0; lane < warp.width && !has_fault(); lane++) {
      Thread& thread = warp.lanes[lane];
      if (thread.state != State::kNew && thread.state != State::kReady) continue;
      run(thread);
      ran = true;
    }
    if (!ran || turn_given_up) return any_ran || ran;
  }
}

bool run(Block& block) {
  blockIdx = block.index;
  bring_in_shared(block.rank);
  bool ran = false;
  for (Warp& warp : block.warps) ran |= run(warp);
  return ran;
}

// Wakes a stuck thread to report the deadlock itself, so that the report has its line. A thread
// in a shuffle is the likelier cause than those that wait for it at a barrier.
void report_deadlock() {
  deadlocked = true;
  for (State state : {State::kAtExchange, State::kAtBarrier, State::kAtClusterBarrier}) {
    for (Block& block : cluster.blocks) {
      for (Thread& thread : block.threads) {
        if (thread.state == state) return run(thread);
      }
    }
  }
}

}  // namespace

void run_cluster(const Kernel& kernel, const Configuration& configuration, uint3 first_block) {
  running_kernel = &kernel;
  deadlocked = false;
  gridDim = configuration.grid;
  blockDim = configuration.block;

  const dim3 size = configuration.cluster;
  cluster.blocks.resize(size.x * size.y * size.z);
  cluster.live = cluster.arrived = cluster.barriers_passed = 0;
  for (unsigned rank = 0; rank < cluster.blocks.size(); rank++) {
    const uint3 at = position_of(rank, size);
    const uint3 index = {first_block.x + at.x, first_block.y + at.y, first_block.z + at.z};
    create_block(cluster.blocks[rank], rank, index, configuration.block);
  }
  poison_shared();

  while (cluster.live > 0 && !has_fault()) {
    bool ran = false;
    for (Block& block : cluster.blocks) ran |= run(block);
    if (!ran) report_deadlock();
  }
}

void wait_in(State state) {
  current->state = state;
  current->fiber->suspend();
  if (!deadlocked) return;
  if (state == State::kAtExchange) {
    fault("deadlock", "waits for ever in a shuffle: its mask %#x names lanes that never get there",
          current->mask);
  }
  fault("deadlock", "waits for ever at a barrier that other threads never reach");
}

bool is_built_in_variable(uintptr_t address) {
  for (const uint3* variable : {&threadIdx, &blockIdx, &blockDim, &gridDim}) {
    if (address - reinterpret_cast<uintptr_t>(variable) < sizeof(uint3)) return true;
  }
  return false;
}

void let_others_run() {
  turn_given_up = true;
  current->fiber->suspend();
}

}  // namespace sim
