#include "checks/chunks.h"

#include <string.h>

#include "checks/products.h"
#include "checks/proxy_fences.h"
#include "checks/races.h"
#include "machine/numbering.h"
#include "report/fault.h"

namespace sim {
namespace {

unsigned half_of_chunk(uint64_t address) { return 1 << address / (kChunkBytes / 2) % 2; }

template <class T>
bool have_same_bytes(const T& a, const T& b) {
  return !memcmp(&a, &b, sizeof a);
}

}  // namespace

ChunkUse& chunk_at(const Site& site, const Warp& warp, size_t offset) {
  std::vector<ChunkUse>& chunks = *site.history->chunks;
  const size_t per_block = site.array.bytes / kChunkBytes + 2;
  if (chunks.empty()) chunks.resize(per_block * cluster.blocks.size());
  const size_t place = (site.array.begin % kChunkBytes + offset) / kChunkBytes;
  return chunks[per_block * owner_of(site, warp).rank + place];
}

void mark_barrier(const Site& site, const Warp& warp, size_t offset, bool is_there) {
  if (!site.history) return;
  uint8_t& halves = chunk_at(site, warp, offset).barriers;
  const unsigned half = half_of_chunk(site.array.begin + offset);
  halves = is_there ? halves | half : halves & ~half;
}

// A thread's store is aligned, and a bulk copy comes here piece by piece, so both lie in one chunk.
void check_chunk_is_free(const Site& write, Thread thread, size_t offset, size_t bytes) {
  ChunkUse& use = chunk_at(write, *thread.warp, offset);
  const uint64_t first = write.array.begin + offset;
  if (use.barriers & (half_of_chunk(first) | half_of_chunk(first + bytes - 1))) {
    fault("barrier overwritten", text("%s writes %s, where a barrier has been set up",
                                      who(thread).c_str(), write.array.element_at(offset).c_str()));
  }
  for (unsigned group = 0; group < std::size(use.products); group++) {
    if (use.products[group])
      check_product_has_finished(group, use.products[group], write, thread, offset);
  }
  use.cleared_for = 0;
}

// Neighbours mostly have the same past, and then one check does for all.
void write_in_bulk(const Site& site, Thread thread, size_t offset, size_t bytes,
                   unsigned copy_number) {
  History& history = *site.history;
  history.narrow_to(kChunkBytes);
  ChunkUse* use = &chunk_at(site, *thread.warp, offset);
  size_t piece = history.piece_at(owner_of(site, *thread.warp), offset);
  const size_t size = size_t(1) << history.piece_bits;
  ChunkUse checked_use = {};
  Stamp checked_write = {};
  for (size_t chunk = offset; chunk < offset + bytes; chunk += kChunkBytes, use++) {
    bool is_new = use->copy != checked_use.copy || use->barriers ||
                  !have_same_bytes(use->products, checked_use.products);
    checked_use = *use;
    for (size_t at = chunk; at < chunk + kChunkBytes; at += size, piece++, is_new = false) {
      if (is_new || history.writes[piece] != checked_write || history.uses[piece].site) {
        checked_write = history.writes[piece];
        check_accesses_are_over(site, thread, at, piece);
        check_access(site, thread, at, size);
      }
      history.writes[piece] = {site.number, kInFlight, thread.number()};
    }
    *use = {copy_number};
  }
}

}  // namespace sim
