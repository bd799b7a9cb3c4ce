// At a size too large to compute, the large arrays are only addresses. They read as zeros, and what
// is written to them may be dropped.
#pragma once

#include <stddef.h>

namespace sim {

bool is_leaving_unfilled();
bool is_too_large_to_fill(size_t bytes);
void count_sampled_store();  // so that scattered stores cannot use up the host's memory

}  // namespace sim
