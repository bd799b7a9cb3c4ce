// PyTorch's own needs a file that only its CUDA builds have.
#pragma once

#define C10_CUDA_API
#define C10_COMPILE_TIME_MAX_GPUS 16
