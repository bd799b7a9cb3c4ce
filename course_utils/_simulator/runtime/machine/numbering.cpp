#include "machine/numbering.h"

#include "machine/services.h"
#include "report/fault.h"

namespace sim {
namespace {

std::string indices(Dim3 at, Dim3 size) {
  if (size.z > 1) return text("(%u, %u, %u)", at.x, at.y, at.z);
  return size.y > 1 ? text("(%u, %u)", at.x, at.y) : text("%u", at.x);
}

}  // namespace

Dim3 position_of(uint64_t number, Dim3 size) {
  const uint64_t rows = number / size.x;
  return {unsigned(number % size.x), unsigned(rows % size.y), unsigned(rows / size.y)};
}

Dim3 block_position(unsigned number) {
  const uint64_t block_number = grid.blocks_unnumbered + number;
  const Dim3 all = grid.blocks, size = grid.cluster;
  const Dim3 clusters = {all.x / size.x, all.y / size.y, all.z / size.z};
  const Dim3 outer = position_of(block_number / size.volume(), clusters);
  const Dim3 inner = position_of(block_number % size.volume(), size);
  return {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z};
}

bool has_blocks_to_come() { return grid.block_of(cluster.end_thread) < grid.blocks.volume(); }

std::string block_name(unsigned thread) {
  return "block " + indices(block_position(grid.block_of(thread)), grid.blocks);
}

std::string thread_name(unsigned thread) {
  const Dim3 at = position_of(thread % (32 * grid.warps_per_block), grid.threads);
  return "thread " + indices(at, grid.threads);
}

std::string who(unsigned thread) {
  return "T" + thread_name(thread).substr(1) + " of " + block_name(thread);
}

std::string who(const Step& step, int lane) { return who({step.warp, lane}); }

}  // namespace sim
