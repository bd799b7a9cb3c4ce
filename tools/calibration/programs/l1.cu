// Global loads that hit L1, and local memory.
#include "chase.cuh"
#include "repeat.cuh"

struct LanesApart {
  size_t buffer;
  int bytes;
  __device__ size_t operator()(int chain, int) const {
    return buffer + (32 * chain + threadIdx.x % 32) * bytes;
  }
};

void global_loads() {
  size_t buffer = linked_buffer(kMegabyte, 0);
  report("l1_latency", latency(LanesApart{buffer, 4}, Load{}));
  note("L1 cycles", sm_cycles(LanesApart{buffer, 4}, Load{}));
  report("l1_line_cycles", sm_cycles(LanesApart{buffer, 132}, Load{}) / 32);
  note("L1 conflict cycles", sm_cycles(LanesApart{buffer, 128}, Load{}) / 32);
  for (int bytes : {8, 16, 32, 36, 64, 68, 256, 260}) {
    double cycles = sm_cycles(LanesApart{buffer, bytes}, Load{});
    printf("lanes %d bytes apart, cycles a load: %.2f\n", bytes, cycles);
  }
}

constexpr int kWords = 16, kThreads = 512, kRounds = 1024;

// An offset that is known only at run time keeps the array out of registers, and the accesses
// from being merged or moved out of the loop.
template <bool Store>
__global__ void use_local_memory(int zero) {
  unsigned array[kWords + 1], sum = scramble(thread_index());
  for (int i = 0; i <= kWords; ++i) array[i] = sum * i;
  __syncthreads();  // all warps start together
  long long start = clock64();
#pragma unroll 1
  for (int round = 0; round < kRounds; ++round) {
    unsigned* words = array + (round & zero);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (Store) {
        words[i] = sum + round;
      } else {
        sum += words[i];
      }
    }
  }
  __syncthreads();  // the slowest warp has finished
  if (threadIdx.x == 0) block_cycles[blockIdx.x] = clock64() - start;
  results[threadIdx.x] = sum + array[zero];
}

template <bool Store>
double local_cycles(int blocks) {
  for (int i = 0; i < 2; ++i) use_local_memory<Store><<<blocks, kThreads>>>(0);
  return mean_block_cycles(blocks) / (kRounds * kWords * kThreads / 32);
}

int main() {
  global_loads();
  note("local load cycles", local_cycles<false>(multiprocessors()));
  note("local store cycles", local_cycles<true>(multiprocessors()));
  note("local store cycles, one SM alone", local_cycles<true>(1));
}
