// The simulated card is always there.
#pragma once

#include <c10/core/Device.h>

namespace torch::cuda {

inline c10::DeviceIndex device_count() { return 1; }
inline bool is_available() { return true; }
inline bool cudnn_is_available() { return false; }
inline void synchronize(int64_t /*device*/ = -1) {}

// These two are PyTorch's own.
C10_IMPORT void manual_seed(uint64_t seed);
C10_IMPORT void manual_seed_all(uint64_t seed);

}  // namespace torch::cuda
