// PyTorch's atomicAdd for any of its types.
#pragma once

#include <cuda_runtime.h>

template <class T>
T gpuAtomicAdd(T* address, std::common_type_t<T> value) {
  return sim::update_atomically(sim::Operation::kAtomic, address,
                                [=](T old) -> T { return old + value; });
}

template <class T>
void gpuAtomicAddNoReturn(T* address, std::common_type_t<T> value) {
  gpuAtomicAdd(address, value);
}
