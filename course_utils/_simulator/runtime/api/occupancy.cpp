#include "api/occupancy.h"

#include <algorithm>

#include "api/errors.h"
#include "machine/card.h"

namespace sim {
namespace {

// Each of four schedulers has a quarter of the registers.
constexpr unsigned kSchedulers = 4, kRegistersAtATime = 8, kSharedBytesAtATime = 128;

size_t rounded_up(size_t count, size_t unit) { return (count + unit - 1) / unit * unit; }

unsigned warps_by_registers(const DeviceFunction& function) {
  const unsigned per_warp = 32 * rounded_up(std::max(function.registers, 1u), kRegistersAtATime);
  return kRegistersOfMultiprocessor / kSchedulers / per_warp * kSchedulers;
}

}  // namespace

size_t most_dynamic_bytes(const DeviceFunction& function) {
  const size_t taken = std::min(function.kernel->static_shared_bytes, kDefaultSharedBytes);
  return function.allowed_dynamic_bytes.value_or(kDefaultSharedBytes - taken);
}

unsigned most_threads_by_registers(const DeviceFunction& function) {
  return std::min(kMaxThreads, 32 * warps_by_registers(function));
}

unsigned blocks_per_multiprocessor(const DeviceFunction& function, uint64_t threads,
                                   size_t dynamic_bytes) {
  if (threads - 1 >= kMaxThreads || dynamic_bytes > most_dynamic_bytes(function)) return 0;
  const unsigned warps = (threads + 31) / 32;
  const size_t shared_bytes =
      function.kernel->static_shared_bytes + dynamic_bytes + kSharedBytesOfDriver;
  const unsigned by_shared =
      kSharedBytesPerMultiprocessor / rounded_up(shared_bytes, kSharedBytesAtATime);
  return std::min({kBlocksPerMultiprocessor, kThreadsPerMultiprocessor / 32 / warps,
                   warps_by_registers(function) / warps, by_shared});
}

SIM_EXPORT cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                     const void* kernel,
                                                                     int threads,
                                                                     size_t dynamic_bytes) {
  const DeviceFunction* function = device_function(kernel);
  if (!function) return refuse(cudaErrorInvalidDeviceFunction);
  if (threads <= 0) return refuse(cudaErrorInvalidValue);
  *blocks = blocks_per_multiprocessor(*function, threads, dynamic_bytes);
  return cudaSuccess;
}
SIM_ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
          cudaOccupancyMaxActiveBlocksPerMultiprocessor);

SIM_EXPORT cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* kernel,
                                                                 int blocks, int threads) {
  const DeviceFunction* function = device_function(kernel);
  if (!function) return refuse(cudaErrorInvalidDeviceFunction);
  if (blocks <= 0 || unsigned(blocks) > blocks_per_multiprocessor(*function, threads, 0)) {
    return refuse(cudaErrorInvalidValue);
  }
  const size_t units = kSharedBytesPerMultiprocessor / blocks / kSharedBytesAtATime;
  const size_t taken = kSharedBytesOfDriver + function->kernel->static_shared_bytes;
  *bytes = std::min(units * kSharedBytesAtATime - taken, most_dynamic_bytes(*function));
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* kernel,
                                                            const cudaLaunchConfig_t*) {
  if (!device_function(kernel)) return refuse(cudaErrorInvalidDeviceFunction);
  *blocks = kMaxClusterBlocks;
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  const DeviceFunction* function = device_function(kernel);
  if (!function) return refuse(cudaErrorInvalidDeviceFunction);
  const Kernel& code = *function->kernel;
  *attributes = {};
  attributes->sharedSizeBytes = code.static_shared_bytes;
  attributes->localSizeBytes = code.local_bytes;
  attributes->maxThreadsPerBlock = std::min(most_threads_by_registers(*function),
                                            code.max_threads ? code.max_threads : kMaxThreads);
  attributes->numRegs = function->registers;
  attributes->ptxVersion = attributes->binaryVersion = 90;
  attributes->maxDynamicSharedSizeBytes = most_dynamic_bytes(*function);
  attributes->preferredShmemCarveout = function->carveout;
  attributes->nonPortableClusterSizeAllowed = function->allows_large_clusters;
  if (code.required_cluster.volume() > 1) {
    attributes->clusterDimMustBeSet = true;
    attributes->requiredClusterWidth = code.required_cluster.x;
    attributes->requiredClusterHeight = code.required_cluster.y;
    attributes->requiredClusterDepth = code.required_cluster.z;
  }
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute,
                                            int value) {
  DeviceFunction* function = device_function(kernel);
  if (!function) return refuse(cudaErrorInvalidDeviceFunction);
  switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize:
      if (size_t(value) > kMaxSharedBytes) return refuse(cudaErrorInvalidValue);
      function->has_asked_for_shared = true;
      if (function->kernel->static_shared_bytes + value > kMaxSharedBytes) {
        return refuse(cudaErrorInvalidValue);
      }
      function->allowed_dynamic_bytes = value;
      break;
    case cudaFuncAttributePreferredSharedMemoryCarveout:
      if (value < -1 || value > 100) return refuse(cudaErrorInvalidValue);
      function->carveout = value;
      break;
    case cudaFuncAttributeNonPortableClusterSizeAllowed:
      function->allows_large_clusters = value;
      break;
    case cudaFuncAttributeRequiredClusterWidth:
      function->cluster.x = value;
      break;
    case cudaFuncAttributeRequiredClusterHeight:
      function->cluster.y = value;
      break;
    case cudaFuncAttributeRequiredClusterDepth:
      function->cluster.z = value;
      break;
    default:  // the rest are hints
      break;
  }
  return cudaSuccess;
}

}  // namespace sim
