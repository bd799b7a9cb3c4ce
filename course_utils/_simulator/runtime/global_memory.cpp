// Global memory: the tensors that Python has announced, and what cudaMalloc has handed out.
#include <sys/mman.h>

#include <vector>

#include "fault.h"
#include "memory.h"

namespace sim {
namespace {

// The empty space on both sides of an allocation; MARGIN_BYTES in runtime.py is its twin.
constexpr size_t kMarginBytes = 256 << 20;

// Searched from the back, so that a launcher's name for a tensor is the one reported.
std::vector<Array> tensors;
std::vector<Array> allocations;

size_t distance(const Array& array, uintptr_t address) {
  if (address < array.begin) return array.begin - address;
  return address < array.begin + array.bytes ? 0 : address - (array.begin + array.bytes);
}

}  // namespace

const Array* global_array_holding(const Access& access) {
  for (size_t i = tensors.size(); i-- > 0;) {
    if (tensors[i].holds(access)) return &tensors[i];
  }
  for (const Array& allocation : allocations) {
    if (allocation.holds(access)) return &allocation;
  }
  return nullptr;
}

const Array* nearest_global_array(uintptr_t address) {
  const Array* nearest = nullptr;
  size_t least = kMarginBytes;
  for (const auto* arrays : {&allocations, &tensors}) {
    for (const Array& array : *arrays) {
      if (distance(array, address) > least) continue;
      least = distance(array, address);
      nearest = &array;
    }
  }
  return nearest;
}

bool is_global_range(const char* operation, const void* address, size_t bytes) {
  const Access access = {reinterpret_cast<uintptr_t>(address), bytes, true};
  if (bytes == 0 || global_array_holding(access)) return true;
  const Array* array = nearest_global_array(access.address);
  fault("out of bounds", "%s of %zu bytes does not fit in %s", operation, bytes,
        array ? array->name : "the GPU's memory");
  return false;
}

void* allocate_global(size_t bytes) {
  const uintptr_t begin = reserve(bytes + 2 * kMarginBytes) + kMarginBytes;
  poison(begin, bytes);
  allocations.push_back({"cudaMalloc's buffer", begin, bytes, 1});
  return reinterpret_cast<void*>(begin);
}

void free_global(void* address) {
  for (auto array = allocations.begin(); array != allocations.end(); ++array) {
    if (array->begin != reinterpret_cast<uintptr_t>(address)) continue;
    munmap(static_cast<char*>(address) - kMarginBytes, array->bytes + 2 * kMarginBytes);
    allocations.erase(array);
    return;
  }
}

#pragma GCC visibility push(default)
extern "C" {

void sim_push_tensor(const char* name, uintptr_t begin, size_t bytes, size_t element_bytes) {
  tensors.push_back({name, begin, bytes, element_bytes});
}

void sim_pop_tensor() { tensors.pop_back(); }
}
#pragma GCC visibility pop

}  // namespace sim
