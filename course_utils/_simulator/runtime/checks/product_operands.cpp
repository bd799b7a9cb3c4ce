// Checks that each warp of a warpgroup is sure to see what was last written to a wgmma's operands.
// Its lanes start the wgmma together, so what one of them knows will do.
#include <algorithm>

#include "checks/chunks.h"
#include "checks/mbarriers.h"
#include "checks/products.h"
#include "checks/proxy_fences.h"
#include "checks/races.h"
#include "machine/numbering.h"
#include "machine/work.h"
#include "matrices/warpgroup_product.h"
#include "memory/access.h"
#include "memory/addresses.h"

namespace sim {
namespace {

template <class Test>
Warp* first_warp_without(const Warpgroup& group, Test test) {
  for (Warp* warp = group.warps; warp < group.warps + kWarpgroupWarps; warp++) {
    int lane = 0;
    while (lane < 32 && !test(Thread{warp, lane})) lane++;
    if (lane == 32) return warp;
  }
  return nullptr;
}

Warp* first_warp_before(const Warpgroup& group, unsigned other, Time time) {
  return first_warp_without(group, [=](Thread lane) { return comes_after(lane, other, time); });
}

void check_write_is_seen(const Warpgroup& group, Stamp write, unsigned copy_number,
                         const Site& site, size_t offset) {
  const Site& writer = site_numbered(write.site);
  if (writer.engine == Engine::kBulkCopy) {
    const auto has_awaited = [=](Thread lane) { return has_awaited_copy(lane, copy_number); };
    if (Warp* early = first_warp_without(group, has_awaited)) {
      report_copy_in_flight({early, 0}, copy_number, site, offset);
    }
    return;
  }
  const Time fence = first_fence_after(write);
  if (fence != kInFlight && !first_warp_before(group, write.thread, fence)) return;

  if (write.time == kInFlight) report_in_flight(write, site, {group.warps, 0}, offset);
  const std::string store = who(write.thread) + " writes " + site.array.element_at(offset);
  if (const Warp* early = first_warp_before(group, write.thread, write.time)) {
    fault("race with an operand",
          store + " and the wgmma of " + thread_name(32 * early->number) +
              " reads it, and nothing says which comes first",
          {writer.in, "write"}, {site.in, "wgmma"});
  }
  fault("unpublished store",
        store + " for a wgmma, with no publish_stores() between that and the barrier",
        {writer.in, "write"}, {site.in, "wgmma"});
}

// Returns false if a part of it is unwritten.
bool check_chunk_is_seen(const Warpgroup& group, const Site& site, size_t offset,
                         Stamp& last_seen) {
  const History& history = *site.history;
  const Stamp* write = &history.writes[history.piece_at(*group.warps->block, offset)];
  for (size_t at = offset; at < offset + kChunkBytes;
       at += size_t(1) << history.piece_bits, write++) {
    if (!history.is_set(*write)) return false;
    if (*write == last_seen) continue;
    check_write_is_seen(group, *write, chunk_at(site, *group.warps, offset).copy, site, at);
    last_seen = *write;
  }
  return true;
}

// A descriptor has lost its address's tag, so the array is the one that its first chunk lies in.
const Site& site_of_operand(const Instruction& in, Thread thread, uint32_t first_chunk) {
  const Access access = {&in, Operation::kRead, Space::kShared};
  const size_t start = first_chunk * kChunkBytes;
  for (const Array& array : grid.kernel->shared_arrays) {
    const size_t offset = start + kChunkBytes - 1 - (array.begin & kSharedOffset);
    if (offset >= array.bytes) continue;
    const uint64_t address = kSharedWindow + array.begin;
    const Site& site = site_of(access, thread, address, 1);
    if (offset < kChunkBytes - 1) report_misaligned(thread, site, address, kChunkBytes);
    return site;
  }
  report_wrong_memory(thread, access);
}

}  // namespace

bool read_operand(const Instruction& in, Step& step, const Warpgroup& group, bool is_b,
                  uint64_t descriptor) {
  static std::vector<uint32_t> chunks;
  chunks_of_operand(in, is_b, descriptor, chunks);
  steps += chunks.size();
  const Thread first = {group.warps, 0};
  const Site& site = site_of_operand(in, first, chunks[0]);
  const size_t begin = site.array.begin & kSharedOffset;
  if (const size_t last = std::ranges::max(chunks) * kChunkBytes - begin;
      last + kChunkBytes > site.array.bytes) {
    report_overrun(first, site.operation, site.array, site.array.begin + last);
  }
  if (const size_t least = std::ranges::min(chunks) * kChunkBytes; least < begin) {
    report_overrun(first, site.operation, site.array, site.array.begin + least - begin);
  }
  if (!site.history) return true;
  ChunkUse* uses = &chunk_at(site, *group.warps, 0) - begin / kChunkBytes;
  const unsigned number = group.number();
  Stamp last_seen = {};
  unsigned last_copy = 0;
  for (const uint32_t chunk : chunks) {
    ChunkUse& use = uses[chunk];
    if (!(use.cleared_for >> number & 1)) {
      if (use.copy != last_copy) last_seen = {};  // all copies from one line have the same stamp
      last_copy = use.copy;
      if (!check_chunk_is_seen(group, site, chunk * kChunkBytes - begin, last_seen)) {
        park_at_unwritten(step, site, 0, chunk * kChunkBytes - begin);
        return false;
      }
      use.cleared_for |= 1 << number;
    }
    use.products[number] = group.products.size();
  }
  return true;
}

// If a write has come since, the fault is a race or a missing wait.
void report_unwritten_operand(const Site& site, Warp& warp, size_t offset) {
  const Warpgroup& group = warpgroup_of(*warp.block, warp.rank / kWarpgroupWarps);
  Stamp none = {};
  check_chunk_is_seen(group, site, offset, none);
  fault("unwritten operand",
        text("%s gives wgmma the 16 bytes at %s, which have not all been written",
             who({group.warps, 0}).c_str(), site.array.element_at(offset).c_str()));
}

}  // namespace sim
