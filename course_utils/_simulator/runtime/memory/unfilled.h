// At a size too large to compute, the large arrays are only addresses. They read as zeros, and what
// is written to them is lost.
#pragma once

#include "memory/site.h"

namespace sim {

bool is_leaving_unfilled();
bool is_too_large_to_fill(size_t bytes);

// Sends an access to such an array, once it has been checked and traced, to one of two small parts
// of it. Each new page would cost the host 4 KB, and as much time as a thousand accesses.
void spare_pages(const Site& site, Lanes lanes, Offsets& offsets);

}  // namespace sim
