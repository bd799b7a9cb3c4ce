// The float32 and float64 instructions for which PTX gives only a bound on the error.
//
// These keep within the bounds, and lose range where a GPU does, but their last bits are not its.
#include "arithmetic/floats.h"

namespace sim {
namespace {

float approximate_reciprocal(float a) { return 1 / a; }
float approximate_root(float a) { return sqrtf(a); }
float approximate_reciprocal_root(float a) { return 1 / sqrt(double(a)); }
float approximate_logarithm(float a) { return log2f(a); }
float approximate_tanh(float a) { return tanhf(a); }

// A GPU first turns the angle into a float32 count of turns, so a large one loses accuracy.
double reduced_angle(float angle) {
  const double exact_turns = double(flushed(angle)) * float(0.5 / M_PI);
  const double turns = flushed(float(as_double(bits_of(exact_turns) >> 29 << 29)));
  return 2 * M_PI * copysign(turns - trunc(turns), turns);
}

float approximate_sine(float a) { return sin(reduced_angle(a)); }
float approximate_cosine(float a) { return cos(reduced_angle(a)); }

template <float (*function)(float)>
float approximated(Mode mode, float a) {
  return canonical(flushed(mode, function(flushed(mode, a))));
}

float full_range_quotient(Mode mode, float a, float b) {
  a = flushed(mode, a), b = flushed(mode, b);
  return canonical(flushed_result(mode, a / b, double(a) / b));
}

// It multiplies by the reciprocal, and that of a divisor beyond 2^126 is flushed to zero.
float approximate_quotient(Mode mode, float a, float b) {
  const float scale = fabsf(b) < 0x1p-126f ? 0x1p24f : 1;
  const float reciprocal = flushed(1 / (flushed(mode, b) * scale));
  const float scaled = flushed(mode, a) * scale;
  return canonical(flushed_result(mode, scaled * reciprocal, double(scaled) * reciprocal));
}

double double_reciprocal(double a) { return 1 / a; }
double double_reciprocal_root(double a) { return with_payload(1 / sqrt(a), a); }

double high_word_of(double value) {
  const uint64_t kept = fabs(value) < 0x1p-1022 ? kSignBit : ~0u;
  return as_double(bits_of(value) & kept << 32);
}

// Only the high words of the source and the result take part.
template <double (*function)(double)>
double coarsely(double a) {
  const double result = function(high_word_of(a));
  return result != result ? as_double(uint64_t(kFloatNaN) << 32) : high_word_of(result);
}

Execute decode_double_approximation(Decoder& decoder) {
  take_operands(decoder, Type::kF64, 1);
  const bool is_coarse = decoder.take("ftz");
  if (decoder.opcode() == "rcp" && is_coarse) return lane_by_lane<coarsely<double_reciprocal>>;
  if (decoder.opcode() != "rsqrt") decoder.refuse();
  if (is_coarse) return lane_by_lane<coarsely<double_reciprocal_root>>;
  return lane_by_lane<double_reciprocal_root>;
}

Execute decode_approximation(Decoder& decoder) {
  const std::string_view opcode = decoder.opcode();
  const Type type = take_type_among(decoder, {Type::kF32, Type::kF64});
  const bool is_full = opcode == "div" && type == Type::kF32 && decoder.take("full");
  if (!is_full && !decoder.take("approx")) decoder.refuse();
  if (type == Type::kF64) return decode_double_approximation(decoder);

  take_flag(decoder, kFtz);
  take_operands(decoder, type, opcode == "div" ? 2 : 1);
  if (is_full) return lanewise<full_range_quotient>;
  if (opcode == "div") return lanewise<approximate_quotient>;
  if (opcode == "rcp") return lanewise<approximated<approximate_reciprocal>>;
  if (opcode == "sqrt") return lanewise<approximated<approximate_root>>;
  if (opcode == "rsqrt") return lanewise<approximated<approximate_reciprocal_root>>;
  if (opcode == "ex2") return lanewise<approximated<power_of_two>>;
  if (opcode == "lg2") return lane_by_lane<approximated<approximate_logarithm>>;
  if (opcode == "sin") return lane_by_lane<approximated<approximate_sine>>;
  if (opcode == "cos") return lane_by_lane<approximated<approximate_cosine>>;
  return lane_by_lane<approximated<approximate_tanh>>;
}

const Family kApproximations = {{"div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"},
                                decode_approximation};

}  // namespace
}  // namespace sim
