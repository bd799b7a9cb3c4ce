// Latencies and rates of the instructions that touch only registers.
#include "repeat.cuh"

void floats() {
  auto single = [] __device__(float x, float y) { return fmaf(x, y, x); };
  report("alu_latency", latency(Any<float>{}, single));
  report("float_cycles", scheduler_cycles(Any<float>{}, single));

  auto twice = [] __device__(double x, double y) { return fma(x, y, x); };
  report("double_latency", latency(Any<double>{}, twice));
  report("double_cycles", scheduler_cycles(Any<double>{}, twice));

  auto half = [] __device__(unsigned x, unsigned y) {
    asm("fma.rn.f16x2 %0, %0, %1, %0;" : "+r"(x) : "r"(y));
    return x;
  };
  report("half_cycles", scheduler_cycles(Any<unsigned>{}, half));

  auto special = [] __device__(float x, float) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  };
  report("special_latency", latency(Any<float>{}, special));
  report("special_cycles", scheduler_cycles(Any<float>{}, special));

  auto near_one = [] __device__(int, int zero) { return 1.5f + zero; };
  report("division_latency", latency(near_one, [] __device__(float x, float) { return 2.1f / x; }));
  auto double_division = [] __device__(double x, double) { return 2.1 / x; };
  auto double_near_one = [] __device__(int, int zero) { return 1.5 + zero; };
  report("double_division_latency", latency(double_near_one, double_division));
}

void integers() {
  auto logic = [] __device__(unsigned x, unsigned y) {
    asm("lop3.b32 %0, %0, %1, 0x5a5a1234, 0x6a;" : "+r"(x) : "r"(y));
    return x;
  };
  report("integer_cycles", scheduler_cycles(Any<unsigned>{}, logic));

  auto multiply = [] __device__(unsigned x, unsigned y) {
    asm("mad.lo.u32 %0, %0, %1, %0;" : "+r"(x) : "r"(y));
    return x;
  };
  report("multiply_cycles", scheduler_cycles(Any<unsigned>{}, multiply));

  auto wide = [] __device__(size_t x, size_t y) {
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(x) : "r"(unsigned(x >> 32)), "r"(unsigned(y)));
    return x;
  };
  auto two_words = [] __device__(int chain, int zero) {
    return ~size_t(zero) * scramble(chain + 1);
  };
  report("wide_multiply_cycles", scheduler_cycles(two_words, wide));
}

// Each result is reinterpreted as the next input, since a conversion and its inverse would fold.
void conversions() {
  auto to_integer = [] __device__(int x, int) { return __float2int_rz(__int_as_float(x)); };
  report("convert_latency", latency(Any<int>{}, to_integer));
  report("convert_cycles", scheduler_cycles(Any<int>{}, to_integer));

  // Rounding to nearest, this direction is I2FP, which runs on a faster unit than F2I and I2F.
  auto to_float = [] __device__(int x, int) { return __float_as_int(__int2float_rn(x)); };
  note("I2FP latency", latency(Any<int>{}, to_float));
  note("I2FP cycles", scheduler_cycles(Any<int>{}, to_float));

  auto pack = [] __device__(int x, int y) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(x) : "f"(__int_as_float(x)), "f"(__int_as_float(y)));
    return x;
  };
  report("pack_cycles", scheduler_cycles(Any<int>{}, pack));

  auto widen = [] __device__(double x, double) {
    return double(__int_as_float(__double2hiint(x)));
  };
  auto narrow = [] __device__(double x, double) {
    return __hiloint2double(__double2hiint(x), __float_as_int(float(x)));
  };
  double widening = scheduler_cycles(Any<double>{}, widen);
  note("f32 to f64 cycles", widening);
  report("double_convert_cycles", (widening + scheduler_cycles(Any<double>{}, narrow)) / 2);
}

// The chain is long enough to hide the loop's counter and comparison.
void branches() {
  auto step = [] __device__(float x, float) { return fmaf(x, x, x); };
  Shape shape = {.rounds = 4096};
  report("shortest_loop_cycles", round_cycles<1, 1>(shape, Any<float>{}, step));
  double loop = round_cycles<1, 16>(shape, Any<float>{}, step);
  report("branch_latency", loop - 16 * latency(Any<float>{}, step));
}

int main() {
  floats();
  integers();
  conversions();
  branches();
}
