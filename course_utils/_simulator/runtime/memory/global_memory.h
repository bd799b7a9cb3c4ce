// Global memory: the tensors that Python has announced, and what the runtime has handed out. A
// kernel's address is the host's address of the same bytes.
#pragma once

#include "memory/array.h"

namespace sim {

// These pointers last until the array is freed. Of nested arrays, the newest is found.
Array* global_array_holding(uintptr_t address, size_t bytes);
const Array* nearest_global_array(uintptr_t address);  // null if none is near enough to be meant

// Aligned as cudaMalloc's memory is, plus `offset`, with empty space around it. It reads as NaN in
// every floating-point type. Null if there is no room.
Array* allocate_global(const std::string& name, size_t bytes, size_t offset = 0);
bool free_global(uintptr_t begin);

// For memory that is someone else's, or part of an allocation. The ticket removes it again.
uint64_t add_global(Array array);
void remove_global(uint64_t ticket);

struct Pages {
  uintptr_t begin = 0;
  size_t bytes = 0;
};

Pages pages_of_allocation(uintptr_t address);  // none unless allocate_global gave that address out

}  // namespace sim
