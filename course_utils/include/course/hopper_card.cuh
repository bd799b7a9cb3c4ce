// Which of its three forms each of Hopper's wrappers takes: PTX, the simulator's model, or a trap.
#pragma once

#include <course/hopper.cuh>
#include <course/ptx.cuh>

// COURSE_HOPPER(a call to the simulator, the operands of an asm statement)
#if defined(COURSE_SIMULATOR)
#include <sim/hopper.h>
#define COURSE_HOPPER(simulated, ...) sim::simulated
#elif defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define COURSE_HOPPER(simulated, ...) asm volatile(__VA_ARGS__)
#else
#define COURSE_HOPPER(simulated, ...) __trap()  // so that a cell compiles for any card
#endif

namespace course {

// Later cards have other instructions in place of wgmma.
inline bool is_hopper() { return card_attribute(cudaDevAttrComputeCapabilityMajor) == 9; }

// The size of a persistent grid. On the simulator it is small, so that small inputs make blocks
// go round their loops.
inline int multiprocessors() {
#ifdef COURSE_SIMULATOR
  return 10;
#else
  return card_attribute(cudaDevAttrMultiProcessorCount);
#endif
}

__device__ inline unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

}  // namespace course
