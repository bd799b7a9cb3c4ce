// The simulated card has an H100's limits.
#pragma once

#include <stddef.h>

namespace sim {

constexpr unsigned kMultiprocessors = 132;
constexpr unsigned kMaxThreads = 1024, kThreadsPerMultiprocessor = 2048;
constexpr unsigned kBlocksPerMultiprocessor = 32, kRegistersOfMultiprocessor = 65536;
constexpr unsigned kMaxClusterBlocks = 8;
constexpr size_t kDefaultSharedBytes = 48 * 1024;
constexpr size_t kMaxSharedBytes = 227 * 1024, kSharedBytesPerMultiprocessor = 228 * 1024;
constexpr size_t kSharedBytesOfDriver = 1024;  // in each block
constexpr size_t kMaxParameterBytes = 32764, kMaxLocalBytes = 512 * 1024;

}  // namespace sim
