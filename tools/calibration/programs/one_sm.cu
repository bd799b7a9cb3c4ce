// How fast one SM can move data when it has the chip to itself.
#include "chase.cuh"

constexpr int kThreads = 1024, kInFlight = 8;

template <class Access>
__global__ void __launch_bounds__(kThreads, 1) stream(unsigned count, Access access) {
  float sum = 0;
  long long start = clock64();
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < count; i += kInFlight * kThreads) {
    float4 values[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) values[k] = access(i + k * kThreads);
    for (float4 value : values) sum += value.x + value.y + value.z + value.w;
  }
  results[threadIdx.x] = sum;
  __syncthreads();  // the slowest warp has finished
  if (threadIdx.x == 0) block_cycles[0] = clock64() - start;
}

// For each lane's access(i).
template <class Access>
double access_cycles(From from, Access access) {
  constexpr unsigned kCount = 1 << 21;
  std::vector<double> cycles;
  for (int i = 0; i < 5; ++i) {
    if (from == From::kDram) evict_l2();
    stream<<<1, kThreads>>>(kCount, access);
    cycles.push_back(mean_block_cycles(1) / kCount);
  }
  return median(cycles);
}

int main() {
  constexpr unsigned kVectors = 4 * kMegabyte / 16, kLines = 4 * kMegabyte / 128;
  float4* vectors = random_buffer<float4>(32 * kMegabyte);
  float* words = reinterpret_cast<float*>(vectors);

  auto load = [=] __device__(unsigned i) { return __ldcg(vectors + i % kVectors); };
  report("sm_load_bytes_per_cycle", 16 / access_cycles(From::kL2, load));

  auto store = [=] __device__(unsigned i) {
    vectors[i % kVectors] = {i * 0.1f, i * 0.3f, i * 0.7f, i * 0.9f};
    return float4{};
  };
  report("sm_store_bytes_per_cycle", 16 / access_cycles(From::kL2, store));

  auto load_line = [=] __device__(unsigned i) { return float4{words[i % kLines * 32]}; };
  report("sm_load_line_cycles", access_cycles(From::kL2, load_line));

  auto store_line = [=] __device__(unsigned i) {
    words[i % kLines * 32] = i;
    return float4{};
  };
  report("sm_store_line_cycles", access_cycles(From::kL2, store_line));

  auto load_fresh = [=] __device__(unsigned i) { return vectors[i]; };
  double bytes_per_cycle = 16 / access_cycles(From::kDram, load_fresh);
  note("bytes a cycle from DRAM", bytes_per_cycle);
  note("sm dram bytes in flight", bytes_per_cycle * chase_latency(From::kDram));
}
