// What a kernel may have of an H100, and how many of its blocks fit at once.
#pragma once

#include "api/modules.h"

namespace sim {

size_t most_dynamic_bytes(const DeviceFunction& function);
unsigned most_threads_by_registers(const DeviceFunction& function);
unsigned blocks_per_multiprocessor(const DeviceFunction& function, uint64_t threads,
                                   size_t dynamic_bytes);

}  // namespace sim
