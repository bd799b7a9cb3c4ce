// Pointer chasing through global memory. Each word holds the low half of the next address, so
// loads of 4 bytes depend on each other with no arithmetic between them.
#pragma once

#include "common.cuh"

__device__ inline size_t with_low_half(size_t address, unsigned low) {
  asm("{ .reg .b32 old, high; mov.b64 {old, high}, %0; mov.b64 %0, {%1, high}; }"
      : "+l"(address)
      : "r"(low));
  return address;
}

struct Load {
  __device__ size_t operator()(size_t address, size_t = 0) const {
    unsigned low;
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(low) : "l"(address) : "memory");
    return with_low_half(address, low);
  }
};

__global__ void link_words(unsigned* words, int stride) {
  words[thread_index()] = reinterpret_cast<size_t>(words + thread_index() + stride);
}

// The address of words that each point `stride` words ahead. Takes a power of two of bytes, and
// aligns to it, so that all addresses have the same high half.
inline size_t linked_buffer(size_t bytes, int stride) {
  size_t address = reinterpret_cast<size_t>(allocate<char>(2 * bytes));
  address = (address + bytes - 1) / bytes * bytes;
  link_words<<<bytes / 1024, 256>>>(reinterpret_cast<unsigned*>(address), stride);
  finish();
  return address;
}

// One warp on each SM strides through the buffer, and sees no line twice.
template <class Step>
__global__ void chase(size_t buffer, int steps, int turn, Step step, size_t lane_bytes) {
  size_t address = buffer + (blockIdx.x + turn) % gridDim.x * 128 + threadIdx.x * lane_bytes;
  long long start = clock64();
#pragma unroll 16
  for (int i = 0; i < steps; ++i) address = step(address);
  results[threadIdx.x] = address;
  block_cycles[blockIdx.x] = double(clock64() - start) / steps;
}

__global__ void read_all(const float* x) {
  if (x[thread_index()] > 1) results[0] = 0;
}

// Fills L2 with clean lines of something else.
inline void evict_l2() {
  static const float* other = random_buffer(kGigabyte / 2);
  read_all<<<kGigabyte / 2 / 1024, 256>>>(other);
}

enum class From { kL2, kDram };

template <class Step = Load>
double chase_latency(From from, Step step = {}, int lanes = 32, bool lanes_apart = false) {
  int blocks = multiprocessors();
  size_t bytes = (from == From::kL2 ? 4 : 32) * kMegabyte;
  size_t buffer = linked_buffer(bytes, 32 * blocks);
  size_t own_bytes = lanes_apart ? bytes / lanes : bytes;
  int steps = (own_bytes / (128 * blocks) - 2) / 16 * 16;
  std::vector<double> cycles;
  for (int turn = 0; turn < 21; ++turn) {
    if (from == From::kDram) evict_l2();
    chase<<<blocks, lanes>>>(buffer, steps, 7 * turn, step, lanes_apart ? own_bytes : 4);
    cycles.push_back(mean_block_cycles(blocks));
  }
  note("first chase after the buffer was written", cycles[0]);
  return median(cycles);
}
