// The tensor cores, through one warp's instructions.
#include "repeat.cuh"

struct Fragments {
  float d[4];
  unsigned a[4], b[2];
};

#define MMA(shape_and_types, x)                                                   \
  asm volatile("mma.sync.aligned." shape_and_types                                \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(x.d[0]), "+f"(x.d[1]), "+f"(x.d[2]), "+f"(x.d[3])           \
               : "r"(x.a[0]), "r"(x.a[1]), "r"(x.a[2]), "r"(x.a[3]), "r"(x.b[0]), "r"(x.b[1]))

int main() {
  auto first = [] __device__(int chain, int zero) {
    Fragments x = {.d = {float(chain), float(zero)}};
    constexpr unsigned kBelowTwo = 0xbbffbbff;
    for (int i = 0; i < 4; ++i) x.a[i] = scramble(threadIdx.x + 1024 * i) & kBelowTwo;
    for (int i = 0; i < 2; ++i) x.b[i] = scramble(~threadIdx.x - 1024 * i) & kBelowTwo;
    return x;
  };
  auto half = [] __device__(Fragments x, Fragments) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32", x);
    return x;
  };
  auto tf32 = [] __device__(Fragments x, Fragments) {
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", x);
    return x;
  };
  report("mma_latency", latency(first, half));
  report("mma_cycles", scheduler_cycles(first, half));
  report("mma_tf32_cycles", scheduler_cycles(first, tf32));
}
