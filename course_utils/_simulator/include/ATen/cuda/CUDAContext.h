#pragma once

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#define AT_CUDA_CHECK C10_CUDA_CHECK

namespace at::cuda {

inline cudaDeviceProp* getCurrentDeviceProperties() {
  static cudaDeviceProp properties;
  return &properties;
}

inline cudaDeviceProp* getDeviceProperties(int /*device*/) { return getCurrentDeviceProperties(); }
inline int warp_size() { return 32; }

}  // namespace at::cuda
