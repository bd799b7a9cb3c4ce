#pragma once

#include "machine/threads.h"

namespace sim {

// Carries out those lanes' copies to global memory, but for their newest groups.
void finish_bulk_stores(Warp& warp, Lanes lanes, int64_t pending_groups);

}  // namespace sim
