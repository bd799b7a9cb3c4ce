// What PyTorch tells of the card.
#pragma once

#include <c10/cuda/CUDAFunctions.h>

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

extern "C" void sim_lacks(const char* name);
struct cublasContext;
struct cublasLtContext;

namespace at::cuda {

inline bool is_available() { return true; }
inline int64_t getNumGPUs() { return 1; }
inline int warp_size() { return 32; }

inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex) {
  static cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  return &properties;
}

inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }

inline cublasContext* getCurrentCUDABlasHandle() {
  sim_lacks("getCurrentCUDABlasHandle");
  return nullptr;
}

inline cublasLtContext* getCurrentCUDABlasLtHandle() {
  sim_lacks("getCurrentCUDABlasLtHandle");
  return nullptr;
}

}  // namespace at::cuda
