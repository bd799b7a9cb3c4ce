// There is one card.
#pragma once

#include <c10/core/Device.h>
#include <c10/cuda/CUDAException.h>

namespace c10::cuda {

inline DeviceIndex device_count() { return 1; }
inline DeviceIndex current_device() { return 0; }
inline void set_device(DeviceIndex device) { C10_CUDA_CHECK(cudaSetDevice(device)); }
inline void device_synchronize() {}
inline void stream_synchronize(cudaStream_t) {}

}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
}
