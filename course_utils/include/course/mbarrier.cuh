// How the warps of a block on Hopper wait for each other, and for the copy engine. From lesson 15.
#pragma once

#include <course/detail/hopper_card.cuh>

namespace course {

// Lives in shared memory, and goes through phases 0, 1, 2 and so on. A phase ends when all its
// arrivals have come, and all the bytes that they announced.
struct Barrier {
  unsigned long long state;
};

// One thread calls it. A __syncthreads() must come between this and another thread's first use.
__device__ inline void set_up(Barrier& barrier, int arrivals) {
  COURSE_HOPPER(
      "mbarrier.init.shared::cta.b64 [%0], %1;"
      "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&barrier)),
      "r"(arrivals) : "memory");
}

__device__ inline void arrive(Barrier& barrier) {
  COURSE_HOPPER(
      "mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

// Arrives, and makes this phase wait for this many bytes of bulk copies too.
__device__ inline void arrive_expecting(Barrier& barrier, int bytes) {
  COURSE_HOPPER(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
      "r"(bytes) : "memory");
}

// Waits for the end of that phase. The hardware keeps only a phase's lowest bit, so the barrier
// must be in this phase or the next. Phase -1 has ended from the start.
__device__ inline void wait(Barrier& barrier, int phase) {
  COURSE_HOPPER(
      "{ .reg .pred ended;"
      "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
      "@!ended bra again; }" ::"r"(shared_address(&barrier)),
      "r"(phase & 1) : "memory");
}

// Has the copy engine bring bytes from global to shared memory, and count them off on the barrier.
// Both addresses and the size are multiples of 16.
__device__ inline void copy_bulk(void* to, const void* from, int bytes, Barrier& barrier) {
  COURSE_HOPPER(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1], %2, [%3];" ::"r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&barrier)) : "memory");
}

// A named barrier: __syncthreads() for some whole warps of a block. Each set of warps uses its own
// id, from 1 to 15.
__device__ inline void sync_team(int id, int threads) {
  COURSE_HOPPER("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

}  // namespace course
