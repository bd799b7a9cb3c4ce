// A launch: refused if a GPU would refuse it, and otherwise run cluster by cluster.
#include <map>

#include "fault.h"
#include "memory.h"
#include "threads.h"

namespace sim {
namespace {

bool refused;
Configuration first_refused;
std::map<const void*, size_t> dynamic_shared_allowed;
unsigned threads_per_block;

uint64_t volume(dim3 size) { return uint64_t(size.x) * size.y * size.z; }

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

}  // namespace

bool& launch_was_refused() { return refused; }
const Configuration& refused_configuration() { return first_refused; }
void allow_dynamic_shared(const void* kernel, size_t bytes) {
  dynamic_shared_allowed[kernel] = bytes;
}

void check_launch_bounds(unsigned max_threads, unsigned, unsigned) {
  if (threads_per_block <= max_threads) return;
  fault("launch", "is one of %u in its block, but __launch_bounds__ promises at most %u",
        threads_per_block, max_threads);
}

void launch(const Kernel& kernel, const Configuration& configuration) {
  if (current) fault("launch", "launches a kernel, which the simulator does not support");
  const size_t opted_in = opted_in_bytes(kernel);
  if (!is_legal(configuration, opted_in ? opted_in : kDefaultSharedBytes)) {
    if (!refused) first_refused = configuration;
    refused = true;
    return;
  }
  threads_per_block = volume(configuration.block);
  begin_memory_checks(kernel);
  begin_shared(configuration.shared_bytes, opted_in ? kMaxSharedBytes : kDefaultSharedBytes);

  const dim3 grid = configuration.grid, step = configuration.cluster;
  for (unsigned z = 0; z < grid.z; z += step.z) {
    for (unsigned y = 0; y < grid.y; y += step.y) {
      for (unsigned x = 0; x < grid.x; x += step.x) {
        if (has_fault()) return;
        run_cluster(kernel, configuration, {x, y, z});
      }
    }
  }
}

}  // namespace sim
