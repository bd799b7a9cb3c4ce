// The memory that host code asks for. Kernels can reach all three kinds: device, managed, pinned.
#pragma once

#include <cuda_runtime_api.h>

#include "memory/array.h"

namespace sim {

constexpr size_t kCardBytes = size_t(80) << 30;

cudaMemoryType memory_type_of(uintptr_t address);
const Array* array_at(uintptr_t address, size_t bytes = 1);  // in global or constant memory

}  // namespace sim
