// div and rem of integers.
#include "arithmetic/modifiers.h"
#include "checks/deferred_faults.h"
#include "machine/services.h"
#include "machine/undefined.h"
#include "report/fault.h"

namespace sim {
namespace {

// Processors divide vectors only of floating-point numbers, and a double is exact enough.
uint32_t word_quotient(uint32_t a, uint32_t b) { return double(a) / double(b | (b == 0)); }

template <class T>
T integer_quotient(T a, T b) {
  if constexpr (std::is_same_v<T, uint32_t>) {
    return word_quotient(a, b);
  } else if constexpr (std::is_same_v<T, int32_t>) {
    const uint32_t magnitude = word_quotient(a < 0 ? -a : a, b < 0 ? -b : b);
    return (a ^ b) < 0 ? -magnitude : magnitude;
  } else {
    // The host traps when the least integer is divided by -1.
    return std::is_signed_v<T> && b == T(-1) ? -a : a / T(b | (b == 0));
  }
}

template <class T>
T integer_remainder(T a, T b) {
  return a - integer_quotient(a, b) * b;
}

template <class T, T (*function)(T, T)>
void divide_integers(const Instruction& in, Step& step) {
  const auto* divisors = step.values<lanewise_detail::Stored<T>>(in.operands[2]);
  Lanes zeros = 0;
  for (int lane = 0; lane < 32; lane++) zeros |= -Lanes(T(divisors[lane]) == 0) & Step::kBits[lane];
  if (zeros & step.lanes) {
    const int lane = first_lane(zeros & step.lanes);
    const auto report = [&in, thread = who(step, lane)] {
      fault("division by zero", thread + " divides an integer by zero", {&in});
    };
    if (!grid.kernel->is_from_triton) report();
    defer_fault(report);
    mark_undefined(step, in.operands[0], zeros | undefined_lanes(step, in.operands[0]));
  }
  if constexpr (sizeof(T) == 4) {
    lanewise<function>(in, step);
  } else {
    lane_by_lane<function>(in, step);
  }
}

Execute decode_integer_division(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  take_operands(decoder, type, 2);
  return for_integer(type, [&]<class T>(T) -> Execute {
    if (decoder.opcode() == "div") return divide_integers<T, integer_quotient<T>>;
    return divide_integers<T, integer_remainder<T>>;
  });
}

const Family kIntegerDivisions = {{"div", "rem"}, decode_integer_division};

}  // namespace
}  // namespace sim
