// PyTorch's checks of the error codes of CUDA and its libraries.
#pragma once

#include <c10/cuda/CUDAException.h>

#define AT_CUDA_CHECK C10_CUDA_CHECK
#define AT_CUDNN_CHECK(call, ...) TORCH_CHECK((call) == 0, "cuDNN error")
#define TORCH_CUDABLAS_CHECK(call) TORCH_CHECK((call) == 0, "cuBLAS error")
