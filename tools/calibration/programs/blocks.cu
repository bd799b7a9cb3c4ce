// What it costs to start a block and a warp.
#include "graph.cuh"

__global__ void empty() {}

double empty_ns(int launches, int blocks, int threads, int shared_bytes = 0) {
  return graph_ns(launches,
                  [=](int) { empty<<<blocks, threads, shared_bytes, cudaStreamPerThread>>>(); });
}

void blocks() {
  constexpr int kBlocks = 1 << 21;
  for (int threads : {32, 64, 128, 256, 384, 512, 768, 1024}) {
    double ns = empty_ns(2, kBlocks, threads) / kBlocks;
    printf("empty blocks of %d threads, ns each: %.3f\n", threads, ns);
    if (threads == 32) report("block_ns", ns);
  }
}

struct Stay {
  long long sm, start, end;
};

// Blocks stay for different times, so that SMs do not all ask for a successor at once.
__global__ void stay(Stay* stays) {
  long long start = clock64();
  unsigned sm, cycles = 4000 + scramble(blockIdx.x) % 4096;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  if (threadIdx.x == 0) {
    for (int i = 0; i < 10000 && clock64() - start < cycles; ++i) continue;
  }
  __syncthreads();  // no warp leaves early
  if (threadIdx.x == 0) stays[blockIdx.x] = {sm, start, clock64()};
}

double turnaround_cycles(int threads) {
  int blocks = 64 * multiprocessors();
  int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(stay, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  Stay* memory = allocate<Stay>(blocks * sizeof(Stay));
  for (int i = 0; i < 2; ++i) stay<<<blocks, threads, shared_bytes>>>(memory);

  std::vector<Stay> stays = download(memory, blocks);
  std::sort(stays.begin(), stays.end(),
            [](Stay a, Stay b) { return std::pair(a.sm, a.start) < std::pair(b.sm, b.start); });
  std::vector<double> gaps;
  for (int i = 1; i < blocks; ++i) {
    if (stays[i].sm == stays[i - 1].sm) gaps.push_back(stays[i].start - stays[i - 1].end);
  }
  return median(gaps);
}

// From empty blocks, each alone on its SM. A block's first warp starts no later for having others.
double warp_start_cycles() {
  int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(empty, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  double clock = gigahertz();
  auto block_cycles = [=](int threads) {
    double cycles = empty_ns(2, 1024 * multiprocessors(), threads, shared_bytes) / 1024 * clock;
    printf("empty blocks of %d threads, one to an SM, cycles each: %.1f\n", threads, cycles);
    return cycles;
  };
  return (block_cycles(1024) - block_cycles(128)) / 28;
}

int main() {
  blocks();
  report("block_turnaround_cycles", turnaround_cycles(128));
  report("warp_start_cycles", warp_start_cycles());
}
