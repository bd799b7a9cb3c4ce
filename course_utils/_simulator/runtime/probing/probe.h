// A probe runs a few blocks of a launch that is far too large to run whole, for their faults and for
// how far their loads and stores reach. It is an estimate's sampling with no trace and no time.
#pragma once

#include <functional>

#include "machine/launch.h"
#include "memory/site.h"

namespace sim {

extern bool is_probing;

// `run(first)` runs the cluster from that block on.
void probe_launch(const Kernel& kernel, const Configuration& launch,
                  const std::function<void(uint64_t)>& run);
void probe_refusal(const Configuration& launch, const char* error);

void probe_access(const Site& site, size_t end, size_t bytes);  // `end` is its furthest offset
void stop_if_probe_is_long();

}  // namespace sim
