// What the simulated card says of itself: the figures of an H100 SXM.
#include <string.h>

#include <map>

#include "api/allocations.h"
#include "api/errors.h"
#include "machine/card.h"
#include "timing/sampling.h"

namespace sim {
namespace {

// What course::multiprocessors() asks for here. Few make small inputs go round a persistent loop.
constexpr int kPersistentBlocks = 255, kFewMultiprocessors = 10;

const std::map<cudaDeviceAttr, int> kCardAttributes = {
    {cudaDevAttrComputeCapabilityMajor, 9},
    {cudaDevAttrComputeCapabilityMinor, 0},
    {cudaDevAttrMultiProcessorCount, kMultiprocessors},
    {cudaDevAttrWarpSize, 32},
    {cudaDevAttrMaxThreadsPerBlock, kMaxThreads},
    {cudaDevAttrMaxThreadsPerMultiProcessor, kThreadsPerMultiprocessor},
    {cudaDevAttrMaxBlocksPerMultiprocessor, kBlocksPerMultiprocessor},
    {cudaDevAttrMaxBlockDimX, kMaxThreads},
    {cudaDevAttrMaxBlockDimY, kMaxThreads},
    {cudaDevAttrMaxBlockDimZ, 64},
    {cudaDevAttrMaxGridDimX, 0x7fffffff},
    {cudaDevAttrMaxGridDimY, 65535},
    {cudaDevAttrMaxGridDimZ, 65535},
    {cudaDevAttrMaxRegistersPerBlock, kRegistersOfMultiprocessor},
    {cudaDevAttrMaxRegistersPerMultiprocessor, kRegistersOfMultiprocessor},
    {cudaDevAttrMaxSharedMemoryPerBlock, kDefaultSharedBytes},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, kMaxSharedBytes},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, kSharedBytesPerMultiprocessor},
    {cudaDevAttrReservedSharedMemoryPerBlock, kSharedBytesOfDriver},
    {cudaDevAttrTotalConstantMemory, 64 << 10},
    {cudaDevAttrL2CacheSize, 50 << 20},
    {cudaDevAttrMaxPersistingL2CacheSize, 32000 << 10},
    {cudaDevAttrMaxAccessPolicyWindowSize, 134217728},
    {cudaDevAttrMaxPitch, 0x7fffffff},
    {cudaDevAttrTextureAlignment, 512},
    {cudaDevAttrClockRate, 1980000},  // in kHz
    {cudaDevAttrMemoryClockRate, 2619000},
    {cudaDevAttrGlobalMemoryBusWidth, 5120},
    {cudaDevAttrAsyncEngineCount, 3},
    {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2},
    {cudaDevAttrCanMapHostMemory, true},
    {cudaDevAttrCanUseHostPointerForRegisteredMem, true},
    {cudaDevAttrClusterLaunch, true},
    {cudaDevAttrComputePreemptionSupported, true},
    {cudaDevAttrConcurrentKernels, true},
    {cudaDevAttrConcurrentManagedAccess, true},
    {cudaDevAttrCooperativeLaunch, true},
    {cudaDevAttrEccEnabled, true},
    {cudaDevAttrGlobalL1CacheSupported, true},
    {cudaDevAttrGpuOverlap, true},
    {cudaDevAttrHostRegisterSupported, true},
    {cudaDevAttrLocalL1CacheSupported, true},
    {cudaDevAttrManagedMemory, true},
    {cudaDevAttrMemoryPoolsSupported, true},
    {cudaDevAttrStreamPrioritiesSupported, true},
    {cudaDevAttrUnifiedAddressing, true},
};

std::map<cudaLimit, size_t> card_limits = {
    {cudaLimitStackSize, 1024},
    {cudaLimitPrintfFifoSize, 1 << 20},
    {cudaLimitMallocHeapSize, 8 << 20},
};

// The simulated card lacks every feature that is not listed.
int attribute_of_card(cudaDeviceAttr attribute) {
  const auto found = kCardAttributes.find(attribute);
  return found == kCardAttributes.end() ? 0 : found->second;
}

void describe_card(cudaDeviceProp& card) {
  const auto of = attribute_of_card;
  card = {};
  strcpy(card.name, "simulated H100");
  card.totalGlobalMem = kCardBytes;
  card.major = of(cudaDevAttrComputeCapabilityMajor);
  card.minor = of(cudaDevAttrComputeCapabilityMinor);
  card.multiProcessorCount = of(cudaDevAttrMultiProcessorCount);
  card.warpSize = of(cudaDevAttrWarpSize);
  card.maxThreadsPerBlock = of(cudaDevAttrMaxThreadsPerBlock);
  card.maxThreadsPerMultiProcessor = of(cudaDevAttrMaxThreadsPerMultiProcessor);
  card.maxBlocksPerMultiProcessor = of(cudaDevAttrMaxBlocksPerMultiprocessor);
  for (int axis = 0; axis < 3; axis++) {
    card.maxThreadsDim[axis] = of(cudaDeviceAttr(cudaDevAttrMaxBlockDimX + axis));
    card.maxGridSize[axis] = of(cudaDeviceAttr(cudaDevAttrMaxGridDimX + axis));
  }
  card.regsPerBlock = of(cudaDevAttrMaxRegistersPerBlock);
  card.regsPerMultiprocessor = of(cudaDevAttrMaxRegistersPerMultiprocessor);
  card.sharedMemPerBlock = of(cudaDevAttrMaxSharedMemoryPerBlock);
  card.sharedMemPerBlockOptin = of(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  card.sharedMemPerMultiprocessor = of(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  card.reservedSharedMemPerBlock = of(cudaDevAttrReservedSharedMemoryPerBlock);
  card.totalConstMem = of(cudaDevAttrTotalConstantMemory);
  card.l2CacheSize = of(cudaDevAttrL2CacheSize);
  card.persistingL2CacheMaxSize = of(cudaDevAttrMaxPersistingL2CacheSize);
  card.accessPolicyMaxWindowSize = of(cudaDevAttrMaxAccessPolicyWindowSize);
  card.memPitch = of(cudaDevAttrMaxPitch);
  card.textureAlignment = of(cudaDevAttrTextureAlignment);
  card.memoryBusWidth = of(cudaDevAttrGlobalMemoryBusWidth);
  card.asyncEngineCount = of(cudaDevAttrAsyncEngineCount);
  card.canMapHostMemory = of(cudaDevAttrCanMapHostMemory);
  card.canUseHostPointerForRegisteredMem = of(cudaDevAttrCanUseHostPointerForRegisteredMem);
  card.clusterLaunch = of(cudaDevAttrClusterLaunch);
  card.computePreemptionSupported = of(cudaDevAttrComputePreemptionSupported);
  card.concurrentKernels = of(cudaDevAttrConcurrentKernels);
  card.concurrentManagedAccess = of(cudaDevAttrConcurrentManagedAccess);
  card.cooperativeLaunch = of(cudaDevAttrCooperativeLaunch);
  card.ECCEnabled = of(cudaDevAttrEccEnabled);
  card.globalL1CacheSupported = of(cudaDevAttrGlobalL1CacheSupported);
  card.hostRegisterSupported = of(cudaDevAttrHostRegisterSupported);
  card.localL1CacheSupported = of(cudaDevAttrLocalL1CacheSupported);
  card.managedMemory = of(cudaDevAttrManagedMemory);
  card.memoryPoolsSupported = of(cudaDevAttrMemoryPoolsSupported);
  card.streamPrioritiesSupported = of(cudaDevAttrStreamPrioritiesSupported);
  card.unifiedAddressing = of(cudaDevAttrUnifiedAddressing);
#if CUDART_VERSION < 13000
  card.clockRate = of(cudaDevAttrClockRate);
  card.memoryClockRate = of(cudaDevAttrMemoryClockRate);
  card.deviceOverlap = of(cudaDevAttrGpuOverlap);
#endif
}

}  // namespace

SIM_EXPORT cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : refuse(cudaErrorInvalidDevice);
}

SIM_EXPORT cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device != 0) return refuse(cudaErrorInvalidDevice);
  describe_card(*properties);
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (device != 0) return refuse(cudaErrorInvalidDevice);
  if (attribute == kPersistentBlocks) {
    *value = is_estimating() ? kMultiprocessors : kFewMultiprocessors;
    return cudaSuccess;
  }
  if (attribute <= 0 || attribute >= cudaDevAttrMax) return refuse(cudaErrorInvalidValue);
  *value = attribute_of_card(attribute);
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  *value = card_limits[limit];
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  card_limits[limit] = value;
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  *pool = reinterpret_cast<cudaMemPool_t>(1);
  return cudaSetDevice(device);
}
SIM_ALIAS(cudaDeviceGetMemPool, cudaDeviceGetDefaultMemPool);

SIM_EXPORT cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
SIM_ALIAS(cudaDriverGetVersion, cudaRuntimeGetVersion);

}  // namespace sim
