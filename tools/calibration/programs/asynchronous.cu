// Hopper's clusters, mbarriers and bulk copies.
#include "chase.cuh"
#include "repeat.cuh"

__shared__ size_t mbarriers[2];
__shared__ __align__(128) char landing[128];

struct InitialiseMbarriers {
  __device__ int operator()(int, int) const {
    if (threadIdx.x == 0) {
      for (size_t& mbarrier : mbarriers) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(&mbarrier)));
      }
      asm volatile("fence.proxy.async;" ::: "memory");
    }
    return 0;
  }
};

__device__ void arrive(unsigned mbarrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(mbarrier) : "memory");
}

__device__ bool try_wait(unsigned mbarrier, int parity) {
  int done;
  asm volatile(
      "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
      "  selp.b32 %0, 1, 0, p; }"
      : "=r"(done)
      : "r"(mbarrier), "r"(parity)
      : "memory");
  return done;
}

__device__ void wait(unsigned mbarrier, int parity) {
#pragma unroll 1
  for (int tries = 0; !try_wait(mbarrier, parity); ++tries) {
    if (tries == 1000) __trap();
  }
}

void cluster_barriers() {
  auto ordered = [] __device__(int x, int) {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    return x;
  };
  auto relaxed = [] __device__(int x, int) {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    return x;
  };
  Shape pair = {.blocks = 2, .cluster = 2};
  report("cluster_barrier_latency", latency(Any<int>{}, ordered, pair));
  note("relaxed cluster barrier", latency(Any<int>{}, relaxed, pair));
}

// Two warps wake each other in turn, so a step is two wake-ups.
void mbarrier_wake_up() {
  auto step = [] __device__(int parity, int) {
    unsigned ping = shared_address(mbarriers), pong = shared_address(mbarriers + 1);
    if (threadIdx.x == 0) arrive(ping);
    wait(threadIdx.x < 32 ? pong : ping, parity);
    __syncwarp();  // no lane may fall a phase behind
    if (threadIdx.x == 32) arrive(pong);
    return parity ^ 1;
  };
  report("mbarrier_latency", latency(InitialiseMbarriers{}, step, {.threads = 64}) / 2);
}

void bulk_copies() {
  const char* source = random_buffer<char>(4 * kMegabyte);
  auto step = [source] __device__(int copies, int) {
    unsigned mbarrier = shared_address(mbarriers);
    const char* line = source + (blockIdx.x * 64 + copies % 64u) * 128;
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(mbarrier) : "memory");
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1], 128, [%2];" ::"r"(shared_address(landing)),
        "l"(line), "r"(mbarrier)
        : "memory");
    wait(mbarrier, copies & 1);
    return copies + 1;
  };
  double cycles = latency(InitialiseMbarriers{}, step, {.threads = 1, .blocks = multiprocessors()});
  report("bulk_latency", cycles - chase_latency(From::kL2));
}

int main() {
  cluster_barriers();
  mbarrier_wake_up();
  bulk_copies();
}
