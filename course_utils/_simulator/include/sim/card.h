// What the simulated card says of itself: an H100's figures.
#pragma once

#include "host_api.h"

struct cudaDeviceProp {
  char name[256] = "simulated H100";
  int major = 9, minor = 0, warpSize = 32, multiProcessorCount = sim::kMultiprocessors;
  int maxThreadsPerBlock = sim::kMaxThreads;
  int maxThreadsPerMultiProcessor = sim::kThreadsPerMultiprocessor;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {0x7fffffff, 65535, 65535};
  int l2CacheSize = 50 << 20;
  size_t sharedMemPerBlock = sim::kDefaultSharedBytes;
  size_t sharedMemPerBlockOptin = sim::kMaxSharedBytes;
  size_t sharedMemPerMultiprocessor = sim::kSharedBytesPerMultiprocessor;
};

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrL2CacheSize,
  cudaDevAttrWarpSize,
};

inline cudaError_t cudaSetDevice(int /*device*/) { return cudaSuccess; }

inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  return cudaSuccess;
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  constexpr cudaDeviceProp card;
  constexpr int answers[] = {card.maxThreadsPerBlock,
                             card.maxThreadsPerMultiProcessor,
                             card.sharedMemPerBlock,
                             card.sharedMemPerBlockOptin,
                             card.multiProcessorCount,
                             card.major,
                             card.minor,
                             card.l2CacheSize,
                             card.warpSize};
  *value = answers[attribute];
  return cudaSuccess;
}
