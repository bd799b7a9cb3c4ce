// PyTorch's checks of CUDA's error codes.
#pragma once

#include <c10/cuda/CUDAMacros.h>
#include <c10/util/Exception.h>
#include <cuda.h>
#include <cuda_runtime.h>

#define C10_CUDA_CHECK(call)                                                                \
  do {                                                                                      \
    const cudaError_t c10_status = (call);                                                  \
    if (c10_status != cudaSuccess) cudaGetLastError();                                      \
    TORCH_CHECK(c10_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(c10_status)); \
  } while (0)

#define C10_CUDA_IGNORE_ERROR(call)                \
  do {                                             \
    if ((call) != cudaSuccess) cudaGetLastError(); \
  } while (0)

#define C10_CUDA_CHECK_WARN C10_CUDA_IGNORE_ERROR
#define C10_CUDA_ERROR_HANDLED(call) call
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
