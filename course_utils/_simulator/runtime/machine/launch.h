// Runs a launch to its end. The caller has refused whatever a GPU's driver would.
#pragma once

#include "code/program.h"

namespace sim {

struct Configuration {
  Dim3 grid, block, cluster;
  size_t shared_bytes = 0;  // dynamic
  bool is_cooperative = false;
  bool starts_early = false;             // before the launch ahead of it has ended
  unsigned registers = 0, resident = 1;  // of a thread, and blocks on an SM
  std::string_view cubin;
};

// `arguments` points to the value of each parameter. It never throws: see has_fault().
void launch(const Kernel& kernel, const Configuration& configuration, void* const* arguments);

}  // namespace sim
