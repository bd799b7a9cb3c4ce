// The addresses of shared and local memory. Each says which array it came from, so that an overrun
// cannot land in a valid neighbour, although the arrays lie as closely as on a GPU.
#pragma once

#include <stdint.h>

namespace sim {

// No host has memory in either window. As on a GPU, the low half of a pointer to shared memory is
// not its shared address.
constexpr uint32_t kUnconverted = 0xa0000000;
constexpr uint64_t kSharedWindow = uint64_t(1) << 56 | kUnconverted;
constexpr uint64_t kLocalWindow = uint64_t(2) << 56;

inline uint32_t shared_address(uint64_t generic) { return generic - kSharedWindow; }

// A pointer may stray below the window, and come back.
inline bool is_near_shared(uint64_t generic) {
  return generic - kSharedWindow + (uint64_t(1) << 32) < uint64_t(1) << 33;
}
inline bool is_local(uint64_t generic) { return generic >> 56 == kLocalWindow >> 56; }

// A shared address has 32 bits: the block, the array's tag, and the offset in the block's memory.
// Block 0 is the thread's own, and block r + 1 that of rank r. A wgmma's descriptor keeps only the
// offset.
constexpr int kSharedTagShift = 23, kSharedBlockShift = 28;
constexpr unsigned kSharedTags = 32;
constexpr uint32_t kWithinBlock = (1u << kSharedBlockShift) - 1;
constexpr uint32_t kSharedOffset = (1u << kSharedTagShift) - 1;
constexpr uint32_t kUnusedSharedOffset = 0x3c000;  // beyond any block's memory
// What cvta makes of other pointers.
constexpr uint32_t kNotShared = 12u << kSharedBlockShift | kUnusedSharedOffset;

constexpr uint32_t kReservedSharedAddress = (kSharedTags - 2) << kSharedTagShift;

// A local address has the frame, the array, and an offset that may be negative.
constexpr unsigned kMostFrames = 1 << 12, kMostLocalArrays = 1 << 12;

struct LocalAddress {
  unsigned frame, array;
  int32_t offset;

  static LocalAddress of(uint64_t generic) {
    return {unsigned(generic >> 44) % kMostFrames, unsigned(generic >> 32) % kMostLocalArrays,
            int32_t(generic - (1u << 31))};
  }
  uint64_t generic() const {
    return kLocalWindow + (uint64_t(frame) << 44) + (uint64_t(array) << 32) + (1u << 31) + offset;
  }
};

}  // namespace sim
