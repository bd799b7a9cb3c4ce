// Runs a launch to its end. The caller has refused whatever a GPU's driver would.
#pragma once

#include "code/program.h"

namespace sim {

struct Configuration {
  Dim3 grid, block, cluster;
  size_t shared_bytes = 0;  // dynamic
  bool is_cooperative = false;
};

// `arguments` points to the value of each parameter. It never throws: see has_fault().
void launch(const Kernel& kernel, const Configuration& configuration, void* const* arguments);

}  // namespace sim
