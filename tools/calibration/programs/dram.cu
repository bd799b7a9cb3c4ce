// DRAM's rates for the whole chip.
#include "whole_chip.cuh"

void streams(const float4* x, float4* y) {
  auto load = [=] __device__(unsigned i) { return x[i]; };
  report("dram_load_bytes_per_ns", 16 * accesses_per_ns(kDramVectors, load));
  auto store = [=] __device__(unsigned i) { y[i] = noise(i); };
  report("dram_store_bytes_per_ns", 16 * accesses_per_ns<1>(kDramVectors, store));
  report("dram_copy_bytes_per_ns", dram_copy_bytes_per_ns(x, y));
}

void scattered(const float* x, float* y) {
  constexpr unsigned kWords = kGigabyte / 4, kCount = 1 << 24;
  auto load = [=] __device__(unsigned i) { return x[scramble(i) % kWords]; };
  report("dram_random_sectors_per_ns", accesses_per_ns(kCount, load));
  auto store = [=] __device__(unsigned i) { y[scramble(i) % kWords] = i; };
  report("dram_random_partial_stores_per_ns", accesses_per_ns(kCount, store));

  for (unsigned stride : {8, 16, 32, 64}) {
    auto load_strided = [=] __device__(unsigned i) { return x[i * stride]; };
    auto store_strided = [=] __device__(unsigned i) { y[i * stride] = i; };
    printf("a word in every %u bytes, per ns: %.1f loads, %.1f stores\n", 4 * stride,
           accesses_per_ns(kWords / stride, load_strided),
           accesses_per_ns(kWords / stride, store_strided));
  }
}

// Shows what a short kernel pays beyond its launch and its bytes.
void short_copies(const float4* x, float4* y) {
  for (unsigned vectors = 1 << 14; vectors <= 1 << 23; vectors *= 2) {
    double ns = graph_ns(std::min(512u, kDramVectors / vectors / 2), [=](int launch) {
      unsigned first = launch * vectors;
      auto copy = [=] __device__(unsigned i) { y[first + i] = x[first + i]; };
      access_all<1><<<vectors / 256, 256, 0, cudaStreamPerThread>>>(copy);
    });
    printf("copy of %u KiB, ns: %.0f\n", vectors / 64, ns);
  }
}

int main() {
  settle();
  float4 *x = random_buffer<float4>(kGigabyte), *y = random_buffer<float4>(kGigabyte);
  streams(x, y);
  scattered(reinterpret_cast<float*>(x), reinterpret_cast<float*>(y));
  short_copies(x, y);
}
