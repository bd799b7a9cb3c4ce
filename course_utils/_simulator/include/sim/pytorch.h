// What PyTorch's headers offer only to nvcc.
#pragma once

namespace at {

template <class T>
struct RestrictPtrTraits {
  typedef T* __restrict__ PtrType;
};

}  // namespace at
