// What the copy engine and wgmma do with shared memory, which they move in chunks of 16 bytes.
#pragma once

#include "checks/history.h"

namespace sim {

constexpr unsigned kChunkBytes = 16;

ChunkUse& chunk_at(const Site& site, const Warp& warp, size_t offset);  // its neighbours follow
void mark_barrier(const Site& site, const Warp& warp, size_t offset, bool is_there);
void check_chunk_is_free(const Site& write, Thread thread, size_t offset, size_t bytes);
void write_in_bulk(const Site& site, Thread thread, size_t offset, size_t bytes,
                   unsigned copy_number);

}  // namespace sim
