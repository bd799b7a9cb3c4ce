// From a thread's number in the launch to the indices that a learner knows it by.
#include "fault.h"
#include "threads.h"

namespace sim {
namespace {

Configuration numbered_launch;

std::string indices(uint3 at, dim3 size) {
  if (size.z > 1) return text("(%u, %u, %u)", at.x, at.y, at.z);
  return size.y > 1 ? text("(%u, %u)", at.x, at.y) : text("%u", at.x);
}

}  // namespace

void begin_numbering(const Configuration& configuration) { numbered_launch = configuration; }

bool has_blocks_to_come() {
  const unsigned started =
      (cluster.first_thread + cluster.thread_count) / cluster.threads_per_block;
  return started < volume(numbered_launch.grid);
}

uint3 position_of(unsigned number, dim3 size) {
  return {number % size.x, number / size.x % size.y, number / (size.x * size.y)};
}

uint3 block_position(unsigned block_number) {
  const dim3 grid = numbered_launch.grid, size = numbered_launch.cluster;
  const unsigned count = volume(size);
  const dim3 clusters = {grid.x / size.x, grid.y / size.y, grid.z / size.z};
  const uint3 outer = position_of(block_number / count, clusters);
  const uint3 inner = position_of(block_number % count, size);
  return {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z};
}

std::string block_name(unsigned thread_number) {
  const uint3 at = block_position(thread_number / cluster.threads_per_block);
  return "block " + indices(at, numbered_launch.grid);
}

std::string thread_name(unsigned thread_number) {
  const dim3 size = numbered_launch.block;
  return "thread " + indices(position_of(thread_number % cluster.threads_per_block, size), size);
}

std::string who(unsigned thread_number) {
  return "T" + thread_name(thread_number).substr(1) + " of " + block_name(thread_number);
}

}  // namespace sim
