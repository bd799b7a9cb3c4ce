// Arithmetic on float16 and bfloat16. A single value is computed as a pair whose high half is idle.
#include "arithmetic/floats.h"

namespace sim {
namespace {

// A float32 has more than twice the digits, so rounding a sum or a product twice does no harm.
float half_sum(Mode, float a, float b) { return a + b; }
float half_difference(Mode, float a, float b) { return a - b; }
float half_product(Mode, float a, float b) { return a * b; }

// The product is exact. The sum is rounded to odd, with the error that Knuth's two-sum finds.
float half_fused_product(Mode, float a, float b, float c) {
  const double product = double(a) * b, sum = product + c;
  const double added = sum - product;
  const double error = (product - (sum - added)) + (c - added);
  const double outwards = error * copysign(1.0, sum);
  const uint64_t truncated = outwards < 0 ? bits_of(sum) - 1 : bits_of(sum);
  return rounded_to_odd(as_double(fabs(error) > 0 ? truncated | 1 : truncated));
}

float half_negation(Mode, float a) { return -a; }
float half_magnitude(Mode, float a) { return fabsf(a); }
float half_power_of_two(Mode, float a) { return power_of_two(a); }
float half_tanh(Mode, float a) { return tanhf(a); }

struct Float16 {
  static float value(uint32_t bits) { return from_f16(bits); }
  static uint32_t bits(float value) { return float_to_f16(value); }
};

struct BFloat16 {
  static float value(uint32_t bits) { return from_bf16(bits); }
  static uint32_t bits(float value) { return float_to_bf16(value); }
};

template <class Half, auto function, class... Words>
uint32_t on_pairs(Words... pairs) {
  const uint32_t low = Half::bits(function(Mode(), Half::value(pairs)...));
  return low | Half::bits(function(Mode(), Half::value(pairs >> 16)...)) << 16;
}

bool is_brain_float(Type type) { return type == Type::kBF16 || type == Type::kBF16x2; }

uint32_t flushed_half(Mode mode, uint32_t bits) {
  const uint32_t exponent = is_brain_float(source_type_of(mode)) ? 0x7f80 : 0x7c00;
  return has(mode, kFtz) && !(bits & exponent) ? bits & 0x8000 : bits;
}

__attribute__((noinline)) float modified_source(Mode mode, uint32_t bits) {
  bits = flushed_half(mode, bits);
  return is_brain_float(source_type_of(mode)) ? from_bf16(bits) : from_f16(bits);
}

__attribute__((noinline)) uint32_t modified_result(Mode mode, float result) {
  if (has(mode, kSat)) result = saturated(result);
  if (has(mode, kRelu) && result <= 0) result = 0;
  const bool is_brain = is_brain_float(source_type_of(mode));
  if (has(mode, kFtz) && !is_brain && fabsf(result) < 0x1.ffep-15f) result *= 0;
  return flushed_half(mode, is_brain ? float_to_bf16(result) : float_to_f16(result));
}

template <auto function, class... Words>
uint32_t on_modified_pairs(Mode mode, Words... pairs) {
  const uint32_t low = modified_result(mode, function(mode, modified_source(mode, pairs)...));
  if (bytes_of(source_type_of(mode)) == 2) return low;
  return low | modified_result(mode, function(mode, modified_source(mode, pairs >> 16)...)) << 16;
}

template <auto function, class... Words>
Execute decode_rare_halves(Decoder& decoder, Type type) {
  take_operands(decoder, type, sizeof...(Words));
  set_types(decoder, type, type);
  return lane_by_lane<on_modified_pairs<function, Words...>>;
}

template <auto function, class... Words>
Execute decode_common_halves(Decoder& decoder, Type type) {
  if (decoder.instruction.mode) return decode_rare_halves<function, Words...>(decoder, type);
  take_operands(decoder, type, sizeof...(Words));
  if (is_brain_float(type)) return lanewise<on_pairs<BFloat16, function, Words...>>;
  return lanewise<on_pairs<Float16, function, Words...>>;
}

Execute decode_halves(Decoder& decoder) {
  using enum Type;
  using Word = uint32_t;
  const std::string_view opcode = decoder.opcode();
  const Type type = take_type_among(decoder, {kF16, kF16x2, kBF16, kBF16x2});
  take_flag(decoder, kFtz);
  if (opcode == "neg") return decode_rare_halves<half_negation, Word>(decoder, type);
  if (opcode == "abs") return decode_rare_halves<half_magnitude, Word>(decoder, type);
  if (opcode == "min" || opcode == "max") {
    take_extremum_flags(decoder);
    set_variant(decoder, opcode == "max");
    return decode_rare_halves<modified_extremum, Word, Word>(decoder, type);
  }
  if (opcode == "ex2" || opcode == "tanh") {
    if (!decoder.take("approx")) decoder.refuse();
    if (opcode == "ex2") return decode_rare_halves<half_power_of_two, Word>(decoder, type);
    return decode_rare_halves<half_tanh, Word>(decoder, type);
  }

  decoder.take("rn");
  take_flag(decoder, kSat);
  if (opcode == "add") return decode_common_halves<half_sum, Word, Word>(decoder, type);
  if (opcode == "sub") return decode_common_halves<half_difference, Word, Word>(decoder, type);
  if (opcode == "mul") return decode_common_halves<half_product, Word, Word>(decoder, type);
  take_flag(decoder, kRelu);
  return decode_common_halves<half_fused_product, Word, Word, Word>(decoder, type);
}

const Family kHalves = {{"add", "sub", "mul", "fma", "neg", "abs", "min", "max", "ex2", "tanh"},
                        decode_halves};

}  // namespace
}  // namespace sim
