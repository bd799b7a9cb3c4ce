// What Hopper's wrappers share. On any other card each is a trap, so that a cell still compiles.
#pragma once

#include <course/hopper.cuh>
#include <course/ptx.cuh>

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define COURSE_HOPPER(...) asm volatile(__VA_ARGS__)
#else
#define COURSE_HOPPER(...) __trap()
#endif

namespace course {

// Later cards have other instructions in place of wgmma.
inline bool is_hopper() { return card_attribute(cudaDevAttrComputeCapabilityMajor) == 9; }

// The size of a persistent grid. On the simulator it is small, so that small inputs make blocks
// go round their loops.
inline int multiprocessors() {
#ifdef COURSE_MULTIPROCESSORS
  return COURSE_MULTIPROCESSORS;
#else
  return card_attribute(cudaDevAttrMultiProcessorCount);
#endif
}

// A whole warp calls it. The shuffle tells the compiler that the number is the same for all the
// lanes, so that what follows from it is worked out once for the warp.
__device__ inline int warp_number() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// A whole warp calls it, and one lane gets true. Unlike a test of threadIdx, it tells the compiler
// that the lane is alone, which saves a loop around each bulk copy.
__device__ inline bool one_lane() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, ~0; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
#else
  __syncwarp();
  return threadIdx.x % 32 == 0;
#endif
}

// An optimisation barrier: it returns its argument, but hides that from the compiler. Without it,
// the compiler hoists dozens of addresses out of a persistent loop, and spills them.
__device__ inline int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <class T>
__device__ T* opaque(T* pointer) {
  asm volatile("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

__device__ inline unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

}  // namespace course
