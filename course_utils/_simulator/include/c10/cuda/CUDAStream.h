// PyTorch's streams.
#pragma once

#include <cuda_runtime.h>

namespace c10::cuda {

struct CUDAStream {
  cudaStream_t handle;
  cudaStream_t stream() const { return handle; }
  void synchronize() const {}
  operator cudaStream_t() const { return stream(); }
};

inline CUDAStream getCurrentCUDAStream(int /*device*/ = -1) { return {sim::some_stream()}; }
inline CUDAStream getDefaultCUDAStream(int /*device*/ = -1) { return {nullptr}; }
inline int current_device() { return 0; }

}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
}
