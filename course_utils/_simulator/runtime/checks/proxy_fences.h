// The copy engine and wgmma reach memory by another path than loads and stores take. They are sure
// to come after one of those only if a fence.proxy.async comes between.
#pragma once

#include "checks/history.h"

namespace sim {

void fence_proxy(Warp& warp, Lanes lanes, Space space);

// Any thread that comes between them may make the fence.
void check_stores_are_published(const Site& copy, Thread thread, size_t offset, size_t bytes);
// For one piece of shared memory that a bulk copy is about to write.
void check_accesses_are_over(const Site& target, Thread thread, size_t offset, size_t piece);
// The writer's own, for shared memory. kInFlight, which nobody comes after, if there is none.
Time first_fence_after(Stamp write);

}  // namespace sim
