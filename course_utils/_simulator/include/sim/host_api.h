// The part of CUDA's runtime API that launchers use. Every call has finished when it returns.
#pragma once

#include <string.h>

#include "launch.h"

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorCooperativeLaunchTooLarge = 720,
};
typedef cudaError_t cudaError;

inline const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  if (error == cudaErrorCooperativeLaunchTooLarge) return "too many blocks in cooperative launch";
  return error == cudaSuccess ? "no error" : "invalid argument";
}

inline const char* cudaGetErrorName(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "cudaErrorMemoryAllocation";
  if (error == cudaErrorCooperativeLaunchTooLarge) return "cudaErrorCooperativeLaunchTooLarge";
  return error == cudaSuccess ? "cudaSuccess" : "cudaErrorInvalidValue";
}

inline cudaError_t cudaPeekAtLastError() {
  const sim::LaunchLog& log = sim::launch_log();
  if (!log.was_refused) return cudaSuccess;
  return log.had_too_many_blocks ? cudaErrorCooperativeLaunchTooLarge : cudaErrorInvalidValue;
}

inline cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  sim::launch_log().was_refused = false;
  return error;
}

inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

// Memory

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
};

template <class T>
cudaError_t cudaMalloc(T** address, size_t bytes) {
  using Element = std::conditional_t<std::is_void_v<T>, char, T>;
  *address = static_cast<T*>(sim::allocate_global(bytes, sizeof(Element)));
  return *address ? cudaSuccess : cudaErrorMemoryAllocation;
}

template <class T>
cudaError_t cudaMallocAsync(T** address, size_t bytes, cudaStream_t) {
  return cudaMalloc(address, bytes);
}

inline cudaError_t cudaFree(void* address) {
  sim::free_global(address);
  return cudaSuccess;
}

inline cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }

inline cudaError_t cudaMemset(void* address, int byte, size_t bytes) {
  if (!sim::is_global_range("cudaMemset", address, bytes)) return cudaErrorInvalidValue;
  sim::driver_fill(address, byte, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* address, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(address, byte, bytes);
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (to_device && !sim::is_global_range("cudaMemcpy", to, bytes)) return cudaErrorInvalidValue;
  if (from_device && !sim::is_global_range("cudaMemcpy", from, bytes)) return cudaErrorInvalidValue;
  sim::driver_copy(to, from, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

template <class Symbol>
cudaError_t cudaMemcpyToSymbol(Symbol& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind = cudaMemcpyHostToDevice) {
  if (offset + bytes > sizeof symbol) return cudaErrorInvalidValue;
  sim::driver_copy((char*)&symbol + offset, from, bytes);
  return cudaSuccess;
}

template <class Symbol>
cudaError_t cudaMemcpyToSymbolAsync(Symbol& symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(symbol, from, bytes, offset, kind);
}

// Launches with attributes

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout,
};

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute,
                                 int bytes) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (size_t(bytes) > sim::kMaxSharedBytes) return cudaErrorInvalidValue;
  sim::allow_dynamic_shared(reinterpret_cast<const void*>(kernel), bytes);
  return cudaSuccess;
}

enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual,
};

template <class Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) {
  return cudaSuccess;
}

enum cudaLaunchAttributeID {
  cudaLaunchAttributeClusterDimension,
  cudaLaunchAttributeCooperative,
  cudaLaunchAttributeProgrammaticStreamSerialization,
};

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  union {
    uint3 clusterDim;
    int cooperative;
    int programmaticStreamSerializationAllowed;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  auto launch = sim::configure(SIM_KERNEL(kernel), config->gridDim, config->blockDim,
                               config->dynamicSmemBytes, config->stream);
  for (unsigned i = 0; i < config->numAttrs; i++) {
    if (config->attrs[i].id == cudaLaunchAttributeClusterDimension) {
      launch.configuration.cluster = config->attrs[i].val.clusterDim;
    } else if (config->attrs[i].id == cudaLaunchAttributeCooperative) {
      launch.configuration.is_cooperative = config->attrs[i].val.cooperative;
    }
  }
  launch(arguments...);
  return cudaPeekAtLastError();
}
