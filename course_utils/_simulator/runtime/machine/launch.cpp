// Runs a launch cluster by cluster. Each warp runs as far ahead as it can before the next starts.
#include "machine/launch.h"

#include <string.h>

#include "checks/order.h"
#include "machine/absent_blocks.h"
#include "machine/card.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/undefined.h"
#include "machine/work.h"
#include "memory/addresses.h"
#include "memory/unwritten.h"
#include "probing/probe.h"
#include "report/tallies.h"
#include "timing/sampling.h"
#include "tracing/recorder.h"

namespace sim {

Grid grid;
Cluster cluster;
Running running;

namespace {

void start_warp(Warp& warp, Block& block, unsigned rank, const Routine& entry) {
  const unsigned width = std::min<unsigned>(grid.threads.volume() - 32 * rank, 32);
  warp.block = &block;
  warp.number = block.first_thread / 32 + rank;
  warp.rank = rank;
  warp.live = kAllLanes >> (32 - width);
  warp.synchronised = warp.in_cluster_barrier = warp.last_store_lanes = 0;
  warp.views.assign(1, {warp.live});
  warp.polls.clear();
  warp.paths.assign(
      1, {&enter_function(warp, entry, warp.live, nullptr, nullptr), entry.code.data(), warp.live});
}

void start_block(Block& block, unsigned number, unsigned rank, const Routine& entry) {
  block = {block_position(number),
           number,
           rank,
           number * 32 * grid.warps_per_block,
           std::move(block.warps),
           std::move(block.shared),
           unsigned(grid.threads.volume())};
  const SharedArray& last = grid.kernel->shared_arrays.back();
  block.shared.resize(((last.begin & kSharedOffset) + last.bytes + 7) / 8 * 8);
  std::fill_n(reinterpret_cast<uint64_t*>(block.shared.data()), block.shared.size() / 8,
              kUndefined);
  std::fill_n(block.shared.data(), kSharedBytesOfDriver, 0);  // cooperative groups rely on it
  block.warps.resize(grid.warps_per_block);
  for (unsigned each = 0; each < grid.warps_per_block; each++) {
    start_warp(block.warps[each], block, each, entry);
  }
}

void run_cluster(unsigned first_block, const Routine& entry) {
  const unsigned count = cluster.blocks.size();
  cluster.serial++;
  cluster.first_thread = first_block * 32 * grid.warps_per_block;
  cluster.end_thread = (first_block + count) * 32 * grid.warps_per_block;
  cluster.live = count * grid.threads.volume();
  begin_order_of_cluster();
  for (unsigned rank = 0; rank < count; rank++) {
    start_block(cluster.blocks[rank], first_block + rank, rank, entry);
  }
  while (cluster.live > 0) {
    bool ran = false;
    for (Block& block : cluster.blocks) {
      for (Warp& warp : block.warps) ran |= run_warp(warp);
    }
    if (!ran && !excuse_unwritten_reads() && !skip_waits_for_other_blocks()) report_deadlock();
    if (is_probing) stop_if_probe_is_long();
  }
}

void run_sampled_cluster(uint64_t first, const Routine& entry) {
  grid.serial += !sample->is_whole;  // a sample's blocks know nothing of each other
  const uint64_t warps = cluster.blocks.size() * grid.warps_per_block;
  const bool has_numbers = 32 * (first * grid.warps_per_block + warps) <= UINT32_MAX;
  grid.blocks_unnumbered = has_numbers ? 0 : first;
  begin_work(1, warps);
  run_cluster(first - grid.blocks_unnumbered, entry);
}

void run_for_probe(const Kernel& kernel, const Configuration& launch, const Routine& entry) {
  Sample untraced;
  sample = &untraced;
  probe_launch(kernel, launch, [&](uint64_t first) {
    cluster.blocks.clear();  // the last may have been left half way
    cluster.blocks.resize(launch.cluster.volume());
    run_sampled_cluster(first, entry);
  });
}

void run_for_estimate(const Kernel& kernel, const Configuration& launch, const Routine& entry) {
  Sample taken = {{{{Kind::kArrive}, {Kind::kAwait}}}, {CarvedArray{}}};
  taken.ops.machine_code = machine_code_of(launch.cubin, kernel.code->entry.name);
  taken.is_whole = must_run_whole();
  sample = &taken;
  forget_routines();
  const uint64_t blocks = launch.grid.volume();
  const uint64_t together =
      launch.is_cooperative && taken.is_whole ? blocks : launch.cluster.volume();
  cluster.blocks.resize(together);
  const bool is_one_wave = blocks <= kMultiprocessors * launch.resident;
  run_sample(taken, kernel, blocks, together, is_one_wave,
             [&](uint64_t first) { run_sampled_cluster(first, entry); });
  running = {};
  estimate_launch(kernel, launch, taken);
}

void run_grid(const Kernel& kernel, const Configuration& launch, void* const* arguments) {
  Kernel::Code& code = *kernel.code;
  grid = {&code,
          launch.grid,
          launch.block,
          launch.cluster,
          launch.is_cooperative,
          unsigned(launch.block.volume() + 31) / 32,
          0,
          grid.serial + 1};
  if (launch.is_cooperative && launch.cluster.volume() > 1) {
    fault("unsupported", "A cooperative launch has clusters");
  }
  for (size_t place = 0; place < kernel.parameters.size(); place++) {
    const auto [offset, bytes] = kernel.parameters[place];
    memcpy(&code.parameters[offset], arguments[place], bytes);
  }
  code.shared_arrays.back().bytes = launch.shared_bytes;

  const Routine& entry = code.routine_of(code.entry);
  if (is_probing) return run_for_probe(kernel, launch, entry);
  if (is_estimating()) return run_for_estimate(kernel, launch, entry);
  const uint64_t together = (launch.is_cooperative ? launch.grid : launch.cluster).volume();
  begin_work(launch.grid.volume() / together, together * grid.warps_per_block);
  cluster.blocks.resize(together);
  for (unsigned first = 0; first < launch.grid.volume(); first += together) {
    run_cluster(first, entry);
    finish_work_of_cluster();
  }
  finish_counting_launch();
}

}  // namespace

void launch(const Kernel& kernel, const Configuration& configuration, void* const* arguments) {
  bool is_out_of_memory = false;
  try {
    run_grid(kernel, configuration, arguments);
  } catch (const Stopped&) {
  } catch (const ReadError& error) {
    host_fault("unsupported", "The simulator cannot read this PTX: " + error.message);
  } catch (const std::bad_alloc&) {
    is_out_of_memory = true;
  }
  running = {};
  sample = nullptr;
  end_trace();
  cluster.blocks.clear();
  forget_sites();
  if (is_out_of_memory) host_fault("memory", "The simulator ran out of memory");
}

}  // namespace sim
