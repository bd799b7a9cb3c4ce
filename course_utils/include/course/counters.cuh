// How blocks on Hopper wait for each other, through counters in global memory. From lesson 16.
#pragma once

#include <course/detail/hopper_card.cuh>

namespace course {

// <<<blocks, threads, shared_bytes, stream>>>, with the promise that all the blocks run at once.
// Only then may one wait for another. A launch of more than fit on the card fails.
template <class Arguments>
void launch_together(void (*kernel)(Arguments), int blocks, int threads, size_t shared_bytes,
                     cudaStream_t stream, Arguments arguments) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  cudaLaunchAttribute together;
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = 1;
  const cudaLaunchConfig_t config = {dim3(blocks), dim3(threads), shared_bytes,
                                     stream,       &together,     1};
  cudaLaunchKernelEx(&config, kernel, arguments);
}

// Adds one, with release order: a thread that awaits this count sees all the stores that this
// thread has made or waited for.
__device__ inline void count_up(unsigned* counter) {
  COURSE_HOPPER("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

// Waits until the counter is at least that.
__device__ inline void await_count(const unsigned* counter, unsigned count) {
  COURSE_HOPPER(
      "{ .reg .pred short; .reg .u32 seen;"
      "again: ld.acquire.gpu.global.u32 seen, [%0];"
      "setp.lt.u32 short, seen, %1;"
      "@short bra again; }" ::"l"(counter),
      "r"(count) : "memory");
}

// Lets bulk copies see the stores to global memory that this thread has made or waited for.
__device__ inline void publish_global_stores() {
  COURSE_HOPPER("fence.proxy.async.global;" :: : "memory");
}

}  // namespace course
