// NVTX marks a profiler's timeline. Without a profiler, NVIDIA's does nothing either.
#pragma once

#include <stdint.h>

typedef uint64_t nvtxRangeId_t;

inline void nvtxMarkA(const char*) {}
inline int nvtxRangePushA(const char*) { return 0; }
inline int nvtxRangePop() { return 0; }
inline nvtxRangeId_t nvtxRangeStartA(const char*) { return 0; }
inline void nvtxRangeEnd(nvtxRangeId_t) {}

#define nvtxMark nvtxMarkA
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
