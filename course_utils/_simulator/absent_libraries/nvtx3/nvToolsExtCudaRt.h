#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

inline void nvtxNameCudaStreamA(cudaStream_t, const char*) {}
inline void nvtxNameCudaEventA(cudaEvent_t, const char*) {}
