// The float32 and float64 instructions whose results IEEE 754 defines.
#include "arithmetic/floats.h"

#include <fenv.h>

#include <cmath>

namespace sim {
namespace {

struct Sum {
  static auto of(auto a, auto b) { return a + b; }
};
struct Difference {
  static auto of(auto a, auto b) { return a - b; }
};
struct Product {
  static auto of(auto a, auto b) { return a * b; }
};
struct FusedProduct {
  static auto of(auto a, auto b, auto c) { return std::fma(a, b, c); }
};
struct Quotient {
  static auto of(auto a, auto b) { return a / b; }
};
struct Reciprocal {
  static auto of(auto a) { return 1 / a; }
};
struct SquareRoot {
  static auto of(auto a) { return std::sqrt(a); }
};
struct Negation {
  static auto of(auto a) { return -a; }
};
struct Magnitude {
  static auto of(auto a) { return std::abs(a); }
};
struct Minimum {
  static auto of(auto a, auto b) { return extremum<false>(a, b); }
};
struct Maximum {
  static auto of(auto a, auto b) { return extremum<true>(a, b); }
};

template <class T, size_t>
using Each = T;

template <class Operation, size_t... PLACES>
float on_floats(Each<float, PLACES>... sources) {
  return canonical(Operation::of(sources...));
}

template <class Operation, size_t... PLACES>
float on_modified_floats(Mode mode, Each<float, PLACES>... sources) {
  const double exact = Operation::of(double(flushed(mode, sources))...);
  return finished(mode, flushed_result(mode, Operation::of(flushed(mode, sources)...), exact));
}

template <class Operation, size_t... PLACES>
double on_doubles(Each<double, PLACES>... sources) {
  if constexpr (std::is_same_v<Operation, Quotient>) {
    const double both[] = {sources...};
    return with_payload(Operation::of(sources...), both[1], both[0]);
  }
  return with_payload(Operation::of(sources...), sources...);
}

// The host's own rounding is changed for the while. `execute` is called through a pointer that the
// compiler cannot see through, so that no arithmetic moves outside.
void execute_rounded(Execute execute, const Instruction& in, Step& step) {
  static constexpr int kHostRoundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const volatile Execute opaque = execute;
  fesetround(kHostRoundings[variant_of(Mode(in.mode))]);
  opaque(in, step);
  fesetround(FE_TONEAREST);
}

template <auto function>
void lanewise_rounded(const Instruction& in, Step& step) {
  execute_rounded(lanewise<function>, in, step);
}

template <auto function>
Execute with_rounding(Mode mode) {
  return rounding_of(mode) == Rounding::kNearest ? lanewise<function> : lanewise_rounded<function>;
}

// PLACES numbers the sources.
template <class Operation, size_t... PLACES>
Execute decode_float_operation(Decoder& decoder, Type type) {
  take_operands(decoder, type, sizeof...(PLACES));
  if (type == Type::kF32) take_flag(decoder, kFtz);
  const Mode mode = mode_of(decoder);
  if (type == Type::kF64) return with_rounding<on_doubles<Operation, PLACES...>>(mode);
  if (has(mode, kFtz) || has(mode, kSat)) {
    return with_rounding<on_modified_floats<Operation, PLACES...>>(mode);
  }
  return with_rounding<on_floats<Operation, PLACES...>>(mode);
}

Type take_float_type(Decoder& decoder) {
  return take_type_among(decoder, {Type::kF32, Type::kF64});
}

Execute decode_float_sum_or_product(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  take_rounding(decoder);
  if (type == Type::kF32) take_flag(decoder, kSat);
  if (decoder.opcode() == "add") return decode_float_operation<Sum, 0, 1>(decoder, type);
  if (decoder.opcode() == "sub") return decode_float_operation<Difference, 0, 1>(decoder, type);
  if (decoder.opcode() == "mul") return decode_float_operation<Product, 0, 1>(decoder, type);
  return decode_float_operation<FusedProduct, 0, 1, 2>(decoder, type);
}

Execute decode_float_division(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  if (!take_rounding(decoder)) decoder.refuse();
  if (decoder.opcode() == "div") return decode_float_operation<Quotient, 0, 1>(decoder, type);
  if (decoder.opcode() == "rcp") return decode_float_operation<Reciprocal, 0>(decoder, type);
  return decode_float_operation<SquareRoot, 0>(decoder, type);
}

Execute decode_float_sign(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  if (decoder.opcode() == "neg") return decode_float_operation<Negation, 0>(decoder, type);
  return decode_float_operation<Magnitude, 0>(decoder, type);
}

float modified_float_extremum(Mode mode, float a, float b) {
  return canonical(modified_extremum(mode, flushed(mode, a), flushed(mode, b)));
}

Execute decode_float_extremum(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  const bool is_greater = decoder.opcode() == "max";
  if (type == Type::kF32) take_extremum_flags(decoder);
  if (decoder.instruction.mode) {
    take_flag(decoder, kFtz);
    set_variant(decoder, is_greater);
    take_operands(decoder, type, 2);
    return lane_by_lane<modified_float_extremum>;
  }
  if (is_greater) return decode_float_operation<Maximum, 0, 1>(decoder, type);
  return decode_float_operation<Minimum, 0, 1>(decoder, type);
}

template <class Bits>
Bits with_sign(Bits sign, Bits magnitude) {
  constexpr Bits kMagnitude = ~Bits(0) >> 1;
  return (sign & ~kMagnitude) | (magnitude & kMagnitude);
}

Execute decode_copysign(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  take_operands(decoder, type, 2);
  return type == Type::kF64 ? lanewise<with_sign<uint64_t>> : lanewise<with_sign<uint32_t>>;
}

const Family kFloatSumsAndProducts = {{"add", "sub", "mul", "fma", "mad"},
                                      decode_float_sum_or_product};
const Family kFloatDivisions = {{"div", "rcp", "sqrt"}, decode_float_division};
const Family kFloatSigns = {{"neg", "abs"}, decode_float_sign};
const Family kFloatExtrema = {{"min", "max"}, decode_float_extremum};
const Family kSignCopies = {{"copysign"}, decode_copysign};

}  // namespace
}  // namespace sim
