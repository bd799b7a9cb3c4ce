// A launch: refused if a GPU would refuse it, and otherwise run cluster by cluster.
#include <algorithm>
#include <map>

#include "counters.h"
#include "fault.h"
#include "global_counters.h"
#include "memory.h"
#include "threads.h"

namespace sim {

const char* kernel_name;

namespace {

constexpr unsigned kBlocksPerMultiprocessor = 32;
constexpr size_t kSharedBytesOfDriver = 1024;    // in each block
constexpr unsigned kMultiprocessorsAtOnce = 10;  // course::multiprocessors() is its twin

LaunchLog launches;
std::map<const void*, size_t> dynamic_shared_allowed;

bool within(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

// Zero if cudaFuncSetAttribute was not called for it. A kernel whose address is unknown gets the
// benefit of the doubt.
size_t opted_in_bytes(const Kernel& kernel) {
  size_t most = 0;
  for (const auto& [address, bytes] : dynamic_shared_allowed) {
    if ((!kernel.address || address == kernel.address) && bytes > most) most = bytes;
  }
  return most;
}

bool is_legal(const Configuration& launch, size_t dynamic_limit) {
  const dim3 grid = launch.grid, blocks = launch.cluster;
  return within(grid, {0x7fffffff, 65535, 65535}) &&
         within(launch.block, {kMaxThreads, kMaxThreads, 64}) &&
         volume(launch.block) <= kMaxThreads && launch.shared_bytes <= dynamic_limit &&
         volume(blocks) - 1 < kMaxClusterBlocks && grid.x % blocks.x == 0 &&
         grid.y % blocks.y == 0 && grid.z % blocks.z == 0;
}

// Registers and static shared memory are not known, and could make it fewer.
uint64_t blocks_per_multiprocessor(const Configuration& launch) {
  const uint64_t warps = (volume(launch.block) + 31) / 32;
  return std::min<uint64_t>(
      {kBlocksPerMultiprocessor, kThreadsPerMultiprocessor / 32 / warps,
       kSharedBytesPerMultiprocessor / (launch.shared_bytes + kSharedBytesOfDriver)});
}

bool has_too_many_blocks(const Configuration& launch) {
  return launch.is_cooperative &&
         volume(launch.grid) > kMultiprocessors * blocks_per_multiprocessor(launch);
}

// For a cooperative launch that an H100 would take.
bool can_simulate_together(const Configuration& launch) {
  const unsigned blocks = volume(launch.grid);
  const unsigned most = std::min<uint64_t>(
      kMultiprocessorsAtOnce * blocks_per_multiprocessor(launch), kMostBlocksTogether);
  if (volume(launch.cluster) > 1) {
    fault("unsupported", "A cooperative launch has clusters");
  } else if (blocks > most) {
    fault("large grid", text("This cooperative launch has %u blocks, and the simulator can run %u "
                             "of their size at once",
                             blocks, most));
  }
  return !has_fault();
}

}  // namespace

LaunchLog& launch_log() { return launches; }

void allow_dynamic_shared(const void* kernel, size_t bytes) {
  dynamic_shared_allowed[kernel] = bytes;
}

void check_launch_bounds(unsigned max_threads, unsigned, unsigned) {
  if (cluster.threads_per_block <= max_threads) return;
  fault("launch bounds", text("A block has %u threads, but __launch_bounds__ promises at most %u",
                              cluster.threads_per_block, max_threads));
}

bool begin_kernel(const char* name) {
  kernel_name = name;
  return current->number == 0;
}

void launch(const Kernel& kernel, const Configuration& configuration) {
  if (current) fault("unsupported", "A kernel launches another kernel");
  const size_t opted_in = opted_in_bytes(kernel);
  const bool has_legal_sizes = is_legal(configuration, opted_in ? opted_in : kDefaultSharedBytes);
  if (!has_legal_sizes || has_too_many_blocks(configuration)) {
    if (launches.was_refused) return;
    launches.was_refused = true;
    launches.had_too_many_blocks = has_legal_sizes;
    launches.first_refused = configuration;
    return;
  }
  if (configuration.is_cooperative && !can_simulate_together(configuration)) return;
  launches.launches++;
  launches.on_default_stream += configuration.on_default_stream;

  const uint64_t clusters = volume(configuration.grid) / blocks_together(configuration);
  kernel_name = "kernel";
  begin_work(clusters, blocks_together(configuration) * volume(configuration.block));
  begin_numbering(configuration);
  begin_order_of_launch();
  begin_memory_checks(kernel);
  begin_shared(configuration.shared_bytes, opted_in ? kMaxSharedBytes : kDefaultSharedBytes);
  for (unsigned number = 0; number < clusters && !has_fault(); number++) {
    run_cluster(kernel, configuration, number);
    finish_work_of_cluster();
  }
  finish_counting_launch(configuration);
  forget_global_counters();
  forget_sites();
}

}  // namespace sim
