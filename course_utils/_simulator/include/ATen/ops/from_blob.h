// PyTorch's from_blob asks NVIDIA's runtime which GPU a pointer is on. This one makes a CPU tensor
// of that memory, and the operator `lift` has cuda_tensors.py show it as a CUDA tensor.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/lift_ops.h>

#define from_blob from_host_blob
#include_next <ATen/ops/from_blob.h>
#undef from_blob

namespace at {

inline Tensor made_for(TensorMaker& maker, const TensorOptions& options) {
  const Tensor tensor = maker.options(options.device(kCPU)).make_tensor();
  return options.device().is_cuda() ? _ops::lift::call(tensor) : tensor;
}

inline Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {}) {
  TensorMaker maker = for_blob(data, sizes);
  return made_for(maker, options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                        const TensorOptions& options = {}) {
  return made_for(for_blob(data, sizes).strides(strides), options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, std::function<void(void*)> deleter,
                        const TensorOptions& options = {}, std::optional<Device> = {}) {
  return made_for(for_blob(data, sizes).deleter(deleter), options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                        const std::function<void(void*)>& deleter,
                        const TensorOptions& options = {}, std::optional<Device> = {}) {
  return made_for(for_blob(data, sizes).strides(strides).deleter(deleter), options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, int64_t offset,
                        const std::function<void(void*)>& deleter,
                        const TensorOptions& options = {}, std::optional<Device> = {}) {
  return made_for(for_blob(data, sizes).strides(strides).storage_offset(offset).deleter(deleter),
                  options);
}

}  // namespace at
