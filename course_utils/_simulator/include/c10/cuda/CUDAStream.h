// PyTorch's streams. The current one is not the default one, so that a launch shows which it names.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/Stream.h>
#include <c10/cuda/CUDAFunctions.h>

namespace c10::cuda {

class CUDAStream {
 public:
  explicit CUDAStream(cudaStream_t handle) : handle_(handle) {}

  cudaStream_t stream() const { return handle_; }
  operator cudaStream_t() const { return handle_; }
  bool operator==(const CUDAStream& other) const { return handle_ == other.handle_; }
  StreamId id() const { return reinterpret_cast<StreamId>(handle_); }
  Device device() const { return {kCUDA, 0}; }
  DeviceIndex device_index() const { return 0; }
  bool query() const { return true; }
  void synchronize() const {}

 private:
  cudaStream_t handle_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return CUDAStream(cudaStreamPerThread); }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return CUDAStream(nullptr); }
inline CUDAStream getStreamFromExternal(cudaStream_t given, DeviceIndex) {
  return CUDAStream(given);
}
inline CUDAStream getStreamFromPool(int /*priority*/ = 0, DeviceIndex = -1) {
  return getCurrentCUDAStream();
}
inline void setCurrentCUDAStream(CUDAStream) {}

}  // namespace c10::cuda
