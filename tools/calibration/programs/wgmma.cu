// Hopper's tensor cores, through a warpgroup's instructions, and the clock that they leave.
#include "common.cuh"

// The accumulators are PTX registers, which saves naming 128 operands.
#define REGISTERS_4(p) p "0, " p "1, " p "2, " p "3"
#define REGISTERS_16(p) \
  REGISTERS_4(p "a") ", " REGISTERS_4(p "b") ", " REGISTERS_4(p "c") ", " REGISTERS_4(p "d")
#define REGISTERS_32(p) REGISTERS_16(p "a") ", " REGISTERS_16(p "b")
#define REGISTERS_128   \
  REGISTERS_32("sum_a") \
  ", " REGISTERS_32("sum_b") ", " REGISTERS_32("sum_c") ", " REGISTERS_32("sum_d")

#define WGMMA(shape, registers, a, b, accumulate)                      \
  asm volatile(                                                        \
      "{ .reg .pred p; setp.ne.b32 p, %2, 0;"                          \
      "wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" registers \
      "}, %0, %1, p, 1, 1, 0, 0; }" ::"l"(a),                          \
      "l"(b), "r"(accumulate)                                          \
      : "memory")

// Of a tile whose rows are 64 halves, swizzled over 128 bytes.
__device__ size_t descriptor(const void* tile) {
  return shared_address(tile) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

// Each round waits for `Count` products of 64 x N x 16.
template <int N, int Count>
__global__ void __launch_bounds__(256) multiply(int rounds, double* gigahertz) {
  constexpr int kWordsOfA = 64 * 32, kWords = kWordsOfA + 256 * 32;
  constexpr unsigned kBelowTwo = 0xbbffbbff;
  __shared__ __align__(1024) unsigned tiles[kWords];
  for (int i = threadIdx.x; i < kWords; i += blockDim.x) tiles[i] = scramble(i) & kBelowTwo;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();  // the tiles are written

  asm volatile(".reg .f32 " REGISTERS_128 ";");
  long long start_ns = nanoseconds(), start = clock64();
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      size_t a = descriptor(tiles) + i % 4 * 2, b = descriptor(tiles + kWordsOfA) + i % 4 * 2;
      if constexpr (N == 256) {
        WGMMA("m64n256k16", REGISTERS_128, a, b, round + i);
      } else {
        WGMMA("m64n64k16", REGISTERS_32("sum_a"), a, b, round + i);
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  }
  asm volatile("mov.f32 %0, sum_aaa0;" : "=f"(results[threadIdx.x]));
  __syncthreads();  // both warpgroups have finished
  double cycles = clock64() - start;
  if (threadIdx.x == 0) block_cycles[blockIdx.x] = cycles / rounds;
  if (thread_index() == 0) *gigahertz = cycles / (nanoseconds() - start_ns);
}

int main() {
  double* clock = allocate<double>(sizeof(double));

  // Two warpgroups cover each other's waits. A scheduler does 32 of 16 x 8 x 16 for each product.
  multiply<256, 16><<<1, 256>>>(1024, clock);
  double cycles = mean_block_cycles(1) / (2 * 16 * 32);
  report("wgmma_cycles", cycles);

  multiply<64, 1><<<1, 128>>>(4096, clock);
  report("wgmma_latency", mean_block_cycles(1) - 8 * cycles);

  // A launch takes about 4 ms. The clock goes on falling as the card meets its power limit.
  for (int launch = 0; launch <= 256; ++launch) {
    multiply<256, 16><<<multiprocessors(), 256>>>(2048, clock);
    if (launch & (launch - 1)) continue;
    double gigahertz = download(clock, 1)[0];
    double round = mean_block_cycles(multiprocessors());
    printf("launch %d: %.3f GHz, %.0f cycles a round\n", launch, gigahertz, round);
    if (launch == 1) report("tensor_gigahertz", gigahertz);
  }
}
