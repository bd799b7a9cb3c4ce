// There is one card, so a guard has nothing to switch. It still refuses a tensor on the CPU.
#pragma once

#include <c10/cuda/CUDAStream.h>

#include <optional>

namespace c10::cuda {

struct CUDAGuard {
  explicit CUDAGuard(Device device) { set_device(device); }
  explicit CUDAGuard(DeviceIndex index) { set_index(index); }

  void set_device(Device device) { TORCH_CHECK(device.is_cuda(), "A CUDAGuard got ", device); }
  void set_index(DeviceIndex) {}
  void reset_device(Device device) { set_device(device); }
  Device current_device() const { return {kCUDA, 0}; }
  Device original_device() const { return {kCUDA, 0}; }
};

struct OptionalCUDAGuard : CUDAGuard {
  OptionalCUDAGuard() : CUDAGuard(0) {}
  explicit OptionalCUDAGuard(std::optional<Device> device) : CUDAGuard(device.value_or(kCUDA)) {}
  explicit OptionalCUDAGuard(std::optional<DeviceIndex>) : CUDAGuard(0) {}
};

struct CUDAStreamGuard {
  explicit CUDAStreamGuard(CUDAStream) {}
  void reset_stream(CUDAStream) {}
};

}  // namespace c10::cuda
