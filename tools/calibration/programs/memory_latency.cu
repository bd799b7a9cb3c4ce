// Round trips from an SM to L2 and DRAM, on an otherwise idle chip.
#include "chase.cuh"

int main() {
  report("l2_latency", chase_latency(From::kL2));
  report("dram_latency", chase_latency(From::kDram));
  report("dram_latency_of_32_lines", chase_latency(From::kDram, Load{}, 32, true));
  note("L2 latency of one lane", chase_latency(From::kL2, Load{}, 1));
  note("DRAM latency of one lane", chase_latency(From::kDram, Load{}, 1));

  unsigned zero = 0;  // as an argument, which the compiler cannot see
  auto add = [zero] __device__(size_t address) {
    unsigned low;
    asm volatile("atom.global.add.u32 %0, [%1], %2;" : "=r"(low) : "l"(address), "r"(zero));
    return with_low_half(address, low);
  };
  report("atomic_latency", chase_latency(From::kL2, add, 1));
  note("atomic latency of 32 lanes", chase_latency(From::kL2, add));
}
