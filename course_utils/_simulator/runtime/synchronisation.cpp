// Where threads meet: block barriers, warp exchanges and cluster barriers. As on a GPU, nobody
// waits for a thread that has exited.
#include "fault.h"
#include "memory.h"
#include "threads.h"

namespace sim {
namespace {

void wake(Block& block, State waiting_in) {
  for (Thread& thread : block.threads) {
    if (thread.state == waiting_in) thread.state = State::kReady;
  }
}

void try_block_barrier(Block& block) {
  if (block.waiting == 0 || block.waiting < block.live) return;
  block.last_votes = block.votes;
  block.waiting = block.votes = 0;
  wake(block, State::kAtBarrier);
}

void try_cluster_barrier() {
  if (cluster.arrived == 0 || cluster.arrived < cluster.live) return;
  cluster.arrived = 0;
  cluster.barriers_passed++;
  for (Block& block : cluster.blocks) wake(block, State::kAtClusterBarrier);
}

void try_exchange(Warp& warp, unsigned mask) {
  const unsigned members = mask & warp.live;
  if ((warp.waiting & members) != members) return;

  unsigned ballot = 0;
  for (int lane = 0; lane < warp.width; lane++) {
    if (!(members >> lane & 1)) continue;
    if (warp.lanes[lane].mask != mask) return;
    ballot |= unsigned(warp.lanes[lane].offer != 0) << lane;
  }
  for (int lane = 0; lane < warp.width; lane++) {
    if (!(members >> lane & 1)) continue;
    Thread& thread = warp.lanes[lane];
    const bool source_is_there = members >> thread.source_lane & 1;
    thread.received = {source_is_there ? warp.lanes[thread.source_lane].offer : kUndefined, ballot};
    thread.state = State::kReady;
  }
  warp.waiting &= ~members;
}

}  // namespace

int lane() { return current->lane; }

unsigned block_barrier(bool vote) {
  Block& block = *current->block;
  block.votes += vote;
  block.waiting++;
  current->state = State::kAtBarrier;
  try_block_barrier(block);
  wait_in(current->state);
  return block.last_votes;
}

Exchange warp_exchange(unsigned mask, uint64_t offer, int source_lane) {
  Thread& thread = *current;
  if (!(mask >> thread.lane & 1)) {
    fault("shuffle mask", "is lane %d, which its own mask %#x leaves out", thread.lane, mask);
  }
  thread.mask = mask;
  thread.offer = offer;
  thread.source_lane = source_lane;
  thread.state = State::kAtExchange;
  thread.warp->waiting |= 1u << thread.lane;
  try_exchange(*thread.warp, mask);
  wait_in(thread.state);
  return thread.received;
}

unsigned cluster_rank() { return current->block->rank; }
unsigned cluster_size() { return cluster.blocks.size(); }

void cluster_arrive() {
  current->cluster_arrivals++;
  cluster.arrived++;
  try_cluster_barrier();
}

void cluster_wait() {
  if (cluster.barriers_passed < current->cluster_arrivals) wait_in(State::kAtClusterBarrier);
}

void leave_meetings(Thread& thread) {
  Warp& warp = *thread.warp;
  warp.live &= ~(1u << thread.lane);
  for (int lane = 0; warp.waiting && lane < warp.width; lane++) {
    if (warp.waiting >> lane & 1) try_exchange(warp, warp.lanes[lane].mask);
  }
  thread.block->live--;
  try_block_barrier(*thread.block);
  cluster.live--;
  if (thread.cluster_arrivals > cluster.barriers_passed) cluster.arrived--;
  try_cluster_barrier();
}

}  // namespace sim
