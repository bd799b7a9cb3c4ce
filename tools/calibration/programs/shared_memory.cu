// Shared memory, and the other instructions that move words within an SM.
#include "repeat.cuh"

__shared__ __align__(16) unsigned words[8 * 512];
__constant__ unsigned table[64];

// Makes a word hold its own address, so that loads can depend on each other with nothing between.
__device__ unsigned point_to_itself(int word) { return words[word] = shared_address(words + word); }

void loads() {
  auto own_word = [] __device__(int chain, int) {
    return point_to_itself(512 * chain + threadIdx.x);
  };
  auto one_word = [] __device__(int chain, int zero) { return point_to_itself(4 * chain + zero); };
  auto load_32 = [] __device__(unsigned x, unsigned) {
    asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(x)::"memory");
    return x;
  };
  auto load_64 = [] __device__(unsigned x, unsigned) {
    [[maybe_unused]] unsigned y;
    asm volatile("ld.volatile.shared.v2.u32 {%0, %1}, [%0];" : "+r"(x), "=r"(y)::"memory");
    return x;
  };
  auto load_128 = [] __device__(unsigned x, unsigned) {
    [[maybe_unused]] unsigned y, z, w;
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%0];"
                 : "+r"(x), "=r"(y), "=r"(z), "=r"(w)::"memory");
    return x;
  };
  report("shared_latency", latency(own_word, load_32));
  note("shared cycles", sm_cycles(own_word, load_32));
  auto skipped = [] __device__(unsigned x, unsigned) {
    asm volatile("{ .reg .pred p; setp.ge.u32 p, %1, 1024; @p ld.volatile.shared.u32 %0, [%0]; }"
                 : "+r"(x)
                 : "r"(threadIdx.x + 2 * blockIdx.y)
                 : "memory");
    return x;
  };
  report("skipped_access_cycles", sm_cycles(own_word, skipped));
  note("broadcast of 32 bits, cycles", sm_cycles(one_word, load_32));
  note("shared broadcast 64 cycles", sm_cycles(one_word, load_64));
  note("shared broadcast 128 cycles", sm_cycles(one_word, load_128));
}

void matrix_loads() {
  // Lane i receives word i, which holds the address of the row that lane i names.
  auto first = [] __device__(int, int) {
    return words[threadIdx.x] = shared_address(words + 4 * threadIdx.x);
  };
  auto load = [] __device__(unsigned x, unsigned) {
    [[maybe_unused]] unsigned y, z, w;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%0];"
                 : "+r"(x), "=r"(y), "=r"(z), "=r"(w)::"memory");
    return x;
  };
  note("ldmatrix latency", latency(first, load));
}

void shuffles() {
  auto shuffle = [] __device__(int x, int) { return __shfl_xor_sync(~0u, x, 1); };
  report("shuffle_latency", latency(Any<int>{}, shuffle));
  report("shuffle_cycles", sm_cycles(Any<int>{}, shuffle));
}

void constants() {
  auto load = [] __device__(unsigned x, unsigned) {
    return *reinterpret_cast<unsigned*>(reinterpret_cast<char*>(table) + x);
  };
  report("constant_latency", latency(Any<unsigned>{}, load));
  auto load_own = [] __device__(unsigned x, unsigned) {
    return *reinterpret_cast<unsigned*>(reinterpret_cast<char*>(table) + x + threadIdx.x % 32 * 4);
  };
  auto zero = [] __device__(int chain, int zero) { return unsigned(zero * (chain + 1)); };
  note("constants at 32 addresses, cycles an address", sm_cycles(zero, load_own) / 32);
  auto match = [] __device__(unsigned x, unsigned) { return __match_any_sync(~0u, x); };
  auto own_bit = [] __device__(int, int) { return 1u << threadIdx.x % 32; };
  note("match of 32 values, cycles a value", sm_cycles(own_bit, match) / 32);
}

// A chain's value is the word that it adds to. Were that visibly the same in all lanes, the
// compiler would sum integers across the warp first.
void atomics() {
  auto own_word = [] __device__(int chain, int) {
    words[512 * chain + threadIdx.x] = 0;
    return int(512 * chain + threadIdx.x);
  };
  auto one_word = [] __device__(int, int zero) {
    words[0] = 0;
    return zero;
  };
  auto add_integer = [] __device__(int word, int) {
    atomicAdd(words + word, threadIdx.x);
    return word;
  };
  auto add_float = [] __device__(int word, int) {
    atomicAdd(reinterpret_cast<float*>(words) + word, 1.0f + threadIdx.x);
    return word;
  };
  report("shared_atomic_cycles", sm_cycles(own_word, add_integer));
  note("integer atomics on one word, cycles a lane", sm_cycles(one_word, add_integer) / 32);
  report("shared_float_atomic_cycles", sm_cycles(own_word, add_float));
  for (int warps : {1, 2, 4, 8, 16, 32}) {
    Shape shape = {.threads = 32 * warps, .rounds = 4};
    double cycles = round_cycles<1, 8>(shape, one_word, add_float) / 8 / shape.threads;
    printf("float atomics of %d warps on one word, cycles a lane: %.2f\n", warps, cycles);
    if (warps == 8) report("shared_float_atomic_conflict_cycles", cycles);
  }
}

int main() {
  loads();
  matrix_loads();
  shuffles();
  constants();
  atomics();
}
