// There is one card, so a guard has nothing to switch.
#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {

struct CUDAGuard {
  template <class... Device>
  explicit CUDAGuard(Device...) {}
};

using OptionalCUDAGuard = CUDAGuard;

}  // namespace c10::cuda
