#include "api/allocations.h"

#include <unistd.h>

#include <map>

#include "api/errors.h"
#include "api/host_access.h"
#include "api/modules.h"
#include "memory/global_memory.h"
#include "memory/unfilled.h"

namespace sim {
namespace {

constexpr size_t kPitchBytes = 512;

struct Allocation {
  size_t bytes;
  cudaMemoryType type;
  uint64_t ticket = 0;  // if it is the caller's own memory, pinned by cudaHostRegister
};

std::map<uintptr_t, Allocation> allocations;
size_t allocated_bytes;

// Every byte is written at once, so more than this could get the process killed.
size_t room_on_host() { return size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2; }

cudaError_t allocate(const char* function, void** pointer, size_t bytes, cudaMemoryType type) {
  if (!pointer) return refuse(cudaErrorInvalidValue);
  *pointer = nullptr;
  if (bytes == 0) return cudaSuccess;
  if (bytes > kCardBytes - allocated_bytes) return refuse(cudaErrorMemoryAllocation);
  const bool may_fit = is_leaving_unfilled() || allocated_bytes + bytes <= room_on_host();
  Array* array = may_fit ? allocate_global(text("%s's buffer", function), bytes) : nullptr;
  if (!array) {
    return stop("work", text("%s asks for %zu bytes, and the simulator has no room for them",
                             function, bytes));
  }
  array->is_anonymous = true;
  allocations[array->begin] = {bytes, type};
  allocated_bytes += bytes;
  if (type == cudaMemoryTypeDevice) keep_from_host(array->begin);
  *pointer = reinterpret_cast<void*>(array->begin);
  return cudaSuccess;
}

cudaError_t release(void* pointer, bool is_pinned) {
  if (!pointer) return cudaSuccess;
  const auto found = allocations.find(uintptr_t(pointer));
  if (found == allocations.end() || found->second.ticket ||
      (found->second.type == cudaMemoryTypeHost) != is_pinned) {
    return refuse(cudaErrorInvalidValue);
  }
  release_to_host(found->first);
  free_global(found->first);
  allocated_bytes -= found->second.bytes;
  allocations.erase(found);
  return cudaSuccess;
}

}  // namespace

const Array* array_at(uintptr_t address, size_t bytes) {
  if (const Array* array = global_array_holding(address, bytes)) return array;
  const Array* variable = variable_holding(address);
  return variable && variable->holds(address, bytes) ? variable : nullptr;
}

cudaMemoryType memory_type_of(uintptr_t address) {
  auto found = allocations.upper_bound(address);
  if (found != allocations.begin()) {
    const auto& [begin, allocation] = *--found;
    if (address - begin < allocation.bytes) return allocation.type;
  }
  if (is_managed_variable(address)) return cudaMemoryTypeManaged;
  return array_at(address) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
}

SIM_EXPORT cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate("cudaMalloc", pointer, bytes, cudaMemoryTypeDevice);
}
SIM_ALIAS(cudaMallocAsync, cudaMalloc);
SIM_ALIAS(cudaMallocAsync_ptsz, cudaMalloc);
SIM_ALIAS(cudaMallocFromPoolAsync, cudaMalloc);
SIM_ALIAS(cudaMallocFromPoolAsync_ptsz, cudaMalloc);

SIM_EXPORT cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  if (width > kCardBytes || (width && height > kCardBytes / width)) {
    return refuse(cudaErrorMemoryAllocation);
  }
  *pitch = (width + kPitchBytes - 1) / kPitchBytes * kPitchBytes;
  return allocate("cudaMallocPitch", pointer, *pitch * height, cudaMemoryTypeDevice);
}

SIM_EXPORT cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned) {
  return allocate("cudaMallocManaged", pointer, bytes, cudaMemoryTypeManaged);
}

SIM_EXPORT cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate("cudaMallocHost", pointer, bytes, cudaMemoryTypeHost);
}

SIM_EXPORT cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  return allocate("cudaHostAlloc", pointer, bytes, cudaMemoryTypeHost);
}

SIM_EXPORT cudaError_t cudaFree(void* pointer) { return release(pointer, false); }
SIM_ALIAS(cudaFreeAsync, cudaFree);
SIM_ALIAS(cudaFreeAsync_ptsz, cudaFree);

SIM_EXPORT cudaError_t cudaFreeHost(void* pointer) { return release(pointer, true); }

SIM_EXPORT cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned) {
  const uintptr_t begin = uintptr_t(pointer);
  if (!pointer || bytes == 0) return refuse(cudaErrorInvalidValue);
  if (array_at(begin)) return refuse(cudaErrorHostMemoryAlreadyRegistered);
  const uint64_t ticket = add_global({"cudaHostRegister's buffer", begin, bytes, 0, true});
  allocations[begin] = {bytes, cudaMemoryTypeHost, ticket};
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaHostUnregister(void* pointer) {
  const auto found = allocations.find(uintptr_t(pointer));
  if (found == allocations.end() || !found->second.ticket) {
    return refuse(cudaErrorHostMemoryNotRegistered);
  }
  remove_global(found->second.ticket);
  allocations.erase(found);
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
  const cudaMemoryType type = memory_type_of(uintptr_t(on_host));
  if (type != cudaMemoryTypeHost && type != cudaMemoryTypeManaged) {
    return refuse(cudaErrorInvalidValue);
  }
  *on_device = on_host;
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                                const void* pointer) {
  const cudaMemoryType type = memory_type_of(uintptr_t(pointer));
  const bool is_known = type != cudaMemoryTypeUnregistered;
  *attributes = {};
  attributes->type = type;
  attributes->device = is_known ? 0 : cudaInvalidDeviceId;
  if (is_known) attributes->devicePointer = const_cast<void*>(pointer);
  if (type != cudaMemoryTypeDevice) attributes->hostPointer = const_cast<void*>(pointer);
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = kCardBytes - allocated_bytes;
  *total_bytes = kCardBytes;
  return cudaSuccess;
}

}  // namespace sim
