// PyTorch's streams. The simulator finishes each launch before it returns, so one will do.
#pragma once

#include <cuda_runtime.h>

namespace c10::cuda {

struct CUDAStream {
  cudaStream_t stream() const { return nullptr; }
  operator cudaStream_t() const { return stream(); }
};

inline CUDAStream getCurrentCUDAStream(int /*device*/ = -1) { return {}; }

}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
}
