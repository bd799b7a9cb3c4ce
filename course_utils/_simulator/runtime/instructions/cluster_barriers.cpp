// barrier.cluster, whose arrival and wait are two instructions.
#include "checks/order.h"
#include "instructions/barriers.h"
#include "instructions/operands.h"
#include "machine/paths.h"
#include "machine/work.h"
#include "report/tallies.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

struct ClusterBarrier {
  unsigned arrived = 0;
  Clock released, at_last_opening;
};

ClusterState<ClusterBarrier> cluster_barrier;

void try_cluster_barrier() {
  ClusterBarrier& barrier = *cluster_barrier;
  if (barrier.arrived == 0 || barrier.arrived < cluster.live) return;
  barrier = {0, barrier.released, barrier.released};
  trace_opening(&cluster);
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) {
      warp.in_cluster_barrier = 0;
      let_retry(warp, State::kAtClusterBarrier);
    }
  }
}

// The mode is whether it is relaxed.
void arrive_in_cluster(const Instruction& in, Step& step) {
  if (grid.is_cooperative) fault("unsupported", "A cooperative launch uses a cluster barrier");
  Warp& warp = *step.warp;
  steps += count_lanes(step.lanes);
  const Clock clock =
      in.mode ? fenced_off(warp, step.lanes, Scope::kCluster) : release(warp, step.lanes);
  cluster_barrier->released = joined(cluster_barrier->released, clock);
  cluster_barrier->arrived += count_lanes(step.lanes & ~warp.in_cluster_barrier);
  warp.in_cluster_barrier |= step.lanes;
  if (warp.rank == 0 && step.lanes & 1) count_barrier(in);
  trace_arrival(warp, &cluster, Gate::kCluster);
  try_cluster_barrier();
}

void wait_in_cluster(const Instruction& in, Step& step) {
  park(in, step, State::kAtClusterBarrier, step.warp->in_cluster_barrier);
  acquire(*step.warp, step.lanes, cluster_barrier->at_last_opening);
  if (step.lanes) trace_wait(*step.warp, &cluster);
}

Execute decode_cluster_barrier(Decoder& decoder) {
  if (!decoder.take("cluster")) decoder.refuse();
  decoder.take("aligned");
  decoder.instruction.mode = decoder.take_one_of({"relaxed", "release", "acquire"}) == 0;
  decoder.instruction.role = Role::kEffect;
  return decoder.take("arrive") ? arrive_in_cluster
         : decoder.take("wait") ? wait_in_cluster
                                : nullptr;
}

const Family kClusterBarriers = {{"barrier"}, decode_cluster_barrier};

}  // namespace

void leave_cluster_barrier(Warp& warp, Lanes exited) {
  cluster_barrier->arrived -= count_lanes(exited & warp.in_cluster_barrier);
  warp.in_cluster_barrier &= ~exited;
  try_cluster_barrier();
}

}  // namespace sim
