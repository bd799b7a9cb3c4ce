// The copy engine and wgmma read memory by another path than stores take. They see a store only if
// a fence.proxy.async comes between the two.
#pragma once

#include "checks/history.h"

namespace sim {

void fence_proxy(Warp& warp, Lanes lanes, Space space);

// Any thread that comes between them may make the fence.
void check_source_is_published(const Site& source, Thread thread, size_t offset, size_t bytes);
// The writer's own, for shared memory. kInFlight, which nobody comes after, if there is none.
Time first_fence_after(Stamp write);

}  // namespace sim
