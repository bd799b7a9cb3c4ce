// How many passes a request takes through the 32 banks of shared memory and L1.
#pragma once

#include "memory/site.h"

namespace sim {

constexpr size_t kSectorBytes = 32;

struct Passes {
  unsigned actual, ideal;
};

// `width` is the bytes of each lane. With `is_paired`, a pass serves twice as many lanes.
Passes passes_of(Lanes lanes, const Offsets& offsets, size_t width, bool is_paired = false);

}  // namespace sim
