// Global atomics whose results are not used, from the whole chip.
#include "whole_chip.cuh"

constexpr unsigned kWords = 4 * kMegabyte / 4;

void contended(float* x) {
  auto one_lane = [=] __device__(unsigned i) {
    if (i % 32 == 0) atomicAdd(x, float(i));
  };
  report("atomic_same_address_ns", 32 / accesses_per_ns(1 << 23, one_lane));
  auto all_lanes = [=] __device__(unsigned i) { atomicAdd(x, float(i)); };
  note("all lanes on one address, ns a lane", 1 / accesses_per_ns(1 << 20, all_lanes));
  auto integer = [=] __device__(unsigned i) {
    if (i % 32 == 0) atomicAdd(reinterpret_cast<unsigned*>(x), i);
  };
  report("atomic_packet_ns", 32 / accesses_per_ns(1 << 22, integer));
}

// Two lines that lie in one slice of L2 take as long as one.
void slices(float* x) {
  const auto ns_per_warp = [=](unsigned lines, unsigned apart) {
    auto add = [=] __device__(unsigned i) {
      atomicAdd(x + i / 32 % lines * apart * 32 + i % 32, float(i));
    };
    return 32 / accesses_per_ns(1 << 22, add);
  };
  report("atomic_same_line_ns", ns_per_warp(1, 1));
  report("atomic_slices", ns_per_warp(1, 1) / ns_per_warp(1024, 1));
  for (unsigned apart : {1, 2, 3, 4, 5, 6, 7, 8}) {
    printf("two lines %u apart, ns a warp: %.3f\n", apart, ns_per_warp(2, apart));
  }
}

void spread(float* x) {
  auto scattered = [=] __device__(unsigned i) { atomicAdd(x + scramble(i) % kWords, float(i)); };
  report("atomic_scattered_per_ns", accesses_per_ns(1 << 24, scattered));
  auto coalesced = [=] __device__(unsigned i) { atomicAdd(x + i % kWords, float(i)); };
  report("atomic_coalesced_sectors_per_ns", accesses_per_ns(1 << 27, coalesced) / 8);
}

void integers_and_histograms(float* x) {
  unsigned* counts = reinterpret_cast<unsigned*>(x);
  auto uniform = [=] __device__(unsigned i) { atomicAdd(counts, i); };
  note("integers on a visibly uniform address, ns a warp", 32 / accesses_per_ns(1 << 23, uniform));
  for (unsigned bins : {1, 8, 32, 256, 4096, 65536}) {
    auto count = [=] __device__(unsigned i) { atomicAdd(counts + (scramble(i) & (bins - 1)), 1); };
    auto weigh = [=] __device__(unsigned i) { atomicAdd(x + (scramble(i) & (bins - 1)), 1.0f); };
    printf("histogram of %u bins, lanes per ns: %.3f integer, %.3f float\n", bins,
           accesses_per_ns(1 << 21, count), accesses_per_ns(1 << 21, weigh));
  }
}

int main() {
  settle();
  float* x = random_buffer(4 * kWords);
  contended(x);
  slices(x);
  spread(x);
  integers_and_histograms(x);
}
