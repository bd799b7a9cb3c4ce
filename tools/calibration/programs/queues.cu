// How latency grows with load. Each thread has one load in flight, so by Little's law the time of
// an iteration is the latency at the bandwidth that the launch reaches.
#include "whole_chip.cuh"

enum Work { kCopy, kSum, kSumFromL2 };

template <Work work, class T>
__global__ void grid_stride(const T* x, T* y, unsigned count) {
  constexpr unsigned kInL2 = kL2Vectors * 16 / sizeof(T);
  float sum = 0;
#pragma unroll 1
  for (unsigned i = thread_index(); i < count; i += gridDim.x * blockDim.x) {
    if (work == kCopy) y[i] = x[i];
    if (work == kSum) sum += total(x[i]);
    if (work == kSumFromL2) sum += total(__ldcg(x + i % kInL2));
  }
  if (sum == 1234.5f) results[0] = sum;
}

// Points of (share of the peak, cycles beyond the least loaded iteration).
template <Work work, class T>
std::vector<Point> sweep(const char* title, const void* x, void* y, double peak) {
  static const double clock = gigahertz();
  printf("%s: warps per SM, bytes per ns, share of %.0f, cycles an iteration\n", title, peak);
  std::vector<Point> curve;
  double unloaded = 0;
  for (int quarters : {1, 4, 8, 12, 16, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256}) {
    int blocks_per_sm = quarters > 128 ? 2 : 1;
    int threads = std::max(32, 8 * quarters / blocks_per_sm);
    int blocks = multiprocessors() * 8 * quarters / threads;
    size_t bytes_per_iteration = sizeof(T) * blocks * threads;
    size_t iterations = std::min<size_t>(kGigabyte / bytes_per_iteration, 1024);
    unsigned count = iterations * blocks * threads;

    // Short launches each take memory of their own, until together they are far larger than L2.
    int launches = work == kSumFromL2 ? 2 : std::max<size_t>(2, kGigabyte / 4 / sizeof(T) / count);
    double ns = graph_ns(launches, [=](int launch) {
      size_t first = launch % (kGigabyte / sizeof(T) / count) * count;
      grid_stride<work><<<blocks, threads, 0, cudaStreamPerThread>>>(
          static_cast<const T*>(x) + (work == kSumFromL2 ? 0 : first), static_cast<T*>(y) + first,
          count);
    });
    double rate = (work == kCopy ? 2 : 1) * sizeof(T) * count / ns;
    double cycles = ns * clock / iterations;
    if (curve.empty()) unloaded = cycles;
    curve.push_back({rate / peak, cycles - unloaded});
    printf("  %5.2f %6.0f %6.3f %6.0f\n", quarters / 4.0, rate, rate / peak, cycles);
  }
  return curve;
}

void report_queue(const char* at_half, const char* at_four_fifths, std::vector<Point> curve) {
  report(at_half, interpolate(curve, 0.5));
  report(at_four_fifths, interpolate(curve, 0.8));
}

// Loads of 16 bytes, since those of 4 may not reach 80% of the peak.
int main() {
  float4 *x = random_buffer<float4>(kGigabyte), *y = random_buffer<float4>(kGigabyte);
  double dram_peak = dram_copy_bytes_per_ns(x, y), l2_peak = l2_load_bytes_per_ns(x);

  report_queue("copy_queue_half", "copy_queue_four_fifths",
               sweep<kCopy, float4>("copy", x, y, dram_peak));
  report_queue("load_queue_half", "load_queue_four_fifths",
               sweep<kSum, float4>("sum", x, y, dram_peak));
  report_queue("l2_queue_half", "l2_queue_four_fifths",
               sweep<kSumFromL2, float4>("sum from L2", x, y, l2_peak));
}
