// L2's rates for the whole chip, and how much it holds.
#include "whole_chip.cuh"

// The byte offset of a sector in each line in turn. Which sector changes from warp to warp and from
// pass to pass, as it does when a kernel walks down the columns of a matrix.
__device__ unsigned sector_in(unsigned line) {
  constexpr unsigned kLines = kL2Vectors / 8;
  return line % kLines * 128 + (line / 32 + line / kLines) % 4 * 32;
}

void rates(float4* x) {
  report("l2_load_bytes_per_ns", l2_load_bytes_per_ns(x));
  auto store = [=] __device__(unsigned i) { x[i % kL2Vectors] = noise(i); };
  report("l2_store_bytes_per_ns", 16 * accesses_per_ns(kDramVectors, store));

  constexpr unsigned kCount = 1 << 25;
  auto load_sector = [=] __device__(unsigned i) {
    return __ldcg(x + sector_in(i / 2) / 16 + i % 2);
  };
  note("L2 load lines per ns", accesses_per_ns(kCount, load_sector) / 2);
  auto store_sector = [=] __device__(unsigned i) { x[sector_in(i / 2) / 16 + i % 2] = noise(i); };
  note("L2 store lines per ns", accesses_per_ns(kCount, store_sector) / 2);

  float* words = reinterpret_cast<float*>(x);
  auto store_word = [=] __device__(unsigned i) { words[sector_in(i) / 4] = i; };
  note("L2 partial store lines per ns", accesses_per_ns(kCount, store_word));
  auto load_word = [=] __device__(unsigned i) { return __ldcg(words + sector_in(i) / 4); };
  note("loads of a word in each line, per ns", accesses_per_ns(kCount, load_word));
  auto load_random = [=] __device__(unsigned i) {
    return __ldcg(words + scramble(i) % (4 * kL2Vectors));
  };
  note("loads of random words, per ns", accesses_per_ns(kCount, load_random));
  auto store_random = [=] __device__(unsigned i) { words[scramble(i) % (4 * kL2Vectors)] = i; };
  note("stores of random words, per ns", accesses_per_ns(kCount, store_random));
}

// Blocks go to whichever SM is free, so a different one reads each part on each pass.
double rereading_ns_per_byte(const float4* x, int megabytes) {
  unsigned vectors = megabytes * kMegabyte / 16;
  auto load = [=] __device__(unsigned i) { return __ldcg(x + i % vectors); };
  double rate = 16 * accesses_per_ns(kDramVectors / vectors * vectors, load);
  printf("rereading %d MiB, bytes per ns: %.0f\n", megabytes, rate);
  return 1 / rate;
}

void capacity(const float4* x) {
  std::vector<Point> curve;
  int most = 2 * attribute(cudaDevAttrL2CacheSize) / kMegabyte;
  for (int megabytes = 2; megabytes <= most; megabytes += 2) {
    curve.push_back({rereading_ns_per_byte(x, megabytes), double(megabytes * kMegabyte)});
  }
  double halfway = (rereading_ns_per_byte(x, 8) + rereading_ns_per_byte(x, 1024)) / 2;
  report("l2_effective_bytes", std::round(interpolate(curve, halfway)));
}

int main() {
  settle();
  float4* x = random_buffer<float4>(kGigabyte);
  rates(x);
  capacity(x);
}
