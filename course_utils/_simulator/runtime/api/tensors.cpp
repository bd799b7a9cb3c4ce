// How Python puts tensors in global memory. One with an empty name goes by a kernel's name for it.
#include "api/host_access.h"
#include "memory/global_memory.h"
#include "report/fault.h"

namespace sim {

// Zero if there is no room.
SIM_EXPORT uintptr_t sim_allocate_tensor(const char* name, size_t bytes, size_t element_bytes,
                                         size_t offset) {
  Array* array = allocate_global(*name ? name : "tensor", bytes, offset);
  if (!array) return 0;
  array->element_bytes = element_bytes;
  array->is_anonymous = !*name;
  return array->begin;
}

SIM_EXPORT void sim_free_tensor(uintptr_t begin) {
  release_to_host(begin);
  free_global(begin);
}

SIM_EXPORT uint64_t sim_add_tensor(const char* name, uintptr_t begin, size_t bytes,
                                   size_t element_bytes) {
  return add_global({*name ? name : "tensor", begin, bytes, element_bytes, !*name});
}

SIM_EXPORT void sim_remove_tensor(uint64_t ticket) { remove_global(ticket); }

SIM_EXPORT bool sim_has_tensor(uintptr_t begin, size_t bytes) {
  return global_array_holding(begin, bytes);
}

SIM_EXPORT void sim_mark_input(uintptr_t address) {
  if (Array* array = global_array_holding(address, 1)) array->is_input = true;
}

}  // namespace sim
