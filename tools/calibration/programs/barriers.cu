// Barriers within a block, and fences.
#include "repeat.cuh"

int main() {
  auto barrier = [] __device__(int x, int) {
    __syncthreads();
    return x;
  };
  double two_warps = latency(Any<int>{}, barrier, {.threads = 64});
  report("barrier_latency", two_warps);
  report("barrier_warp_cycles", (latency(Any<int>{}, barrier, {.threads = 1024}) - two_warps) / 30);

  int* words = allocate<int>(kMegabyte);
  auto store_and_fence = [words] __device__(int x, int) {
    words[thread_index()] = x;
    __threadfence();
    return x + 1;
  };
  report("fence_latency", latency(Any<int>{}, store_and_fence, {.blocks = multiprocessors()}));
  note("fence latency, one SM alone", latency(Any<int>{}, store_and_fence));
}
