// How a call of CUDA's runtime API ends. Every call has finished its work when it returns.
#pragma once

#include <cuda_runtime_api.h>

#include "report/fault.h"

// Another name for a function of the same file, which ignores any further arguments. nvcc's
// --default-stream=per-thread calls those that end in _ptsz and _ptds.
#define SIM_ALIAS(name, function) \
  SIM_EXPORT decltype(function) sim_alias_##name __asm__(#name) __attribute__((alias(#function)))

namespace sim {

// An error that a GPU's driver would return too. It is kept for cudaGetLastError. After a fault
// it becomes success, or a checkCudaErrors would end the process before the fault is reported.
cudaError_t refuse(cudaError_t error);

// After a fault, throws out of the launcher, which could otherwise wait for results that never
// come, or find them wrong and call exit(). Where nothing would catch that, it returns success.
cudaError_t leave_if_faulted();

// host_fault, and then leave_if_faulted.
cudaError_t stop(const char* kind, const std::string& message);

}  // namespace sim
