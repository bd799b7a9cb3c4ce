// cvt, between any two types.
#include "arithmetic/common_conversions.h"
#include "arithmetic/floats.h"
#include "arithmetic/formats.h"

namespace sim {
namespace {

double whole_number(double value, Rounding rounding) {
  if (rounding == Rounding::kZero) return trunc(value);
  if (rounding == Rounding::kDown) return floor(value);
  return rounding == Rounding::kUp ? ceil(value) : rint(value);
}

uint64_t converted_integer(Mode mode, Type to, Exact value) {
  if (is_floating(to)) {
    return encoded_integer(to, has(mode, kSat) ? clamped(value, 1, false) : value, mode);
  }
  return has(mode, kSat) ? clamped(value, 8 * bytes_of(to), is_signed(to)) : integer_of(to, value);
}

uint64_t real_as_integer(Type to, Type from, double value) {
  const int width = 8 * bytes_of(to);
  if (!isnan(value))
    return clamped(Exact(std::clamp(value, -0x1p65, 0x1p65)), width, is_signed(to));
  return from == Type::kF64 || width == 64 ? integer_of(to, 1ull << (width - 1)) : 0;
}

// To or from a double, a NaN keeps its sign and as much of its payload as fits.
uint64_t nan_with_payload(Type to, double nan) {
  const uint64_t bits = bits_of(nan) | kQuietBit;
  if (to == Type::kF64) return bits;
  const uint32_t single = bits_of(float(as_double(bits)));
  if (to == Type::kF32) return single;
  if (to == Type::kBF16) return single >> 16;
  return (single >> 16 & 0x8000) | 0x7c00 | (single >> 13 & 0x3ff);
}

uint64_t converted(Mode mode, Type to, Type from, uint64_t bits) {
  if (!is_floating(from)) return converted_integer(mode, to, integer_of(from, bits));
  if (to == from && bytes_of(to) >= 4 && uint16_t(mode) == 0) return bits;
  if (from == Type::kF32 && to != Type::kF16 && has(mode, kFtz))
    bits = bits_of(canonical(flushed(as_float(bits))));
  double value = value_of(from, bits);
  if (isnan(value) && rounding_of(mode) == Rounding::kAway) {  // ptxas does it with integers
    return (bits & ~0x1fff) - (has(mode, kSatFinite) ? 0x2000 : 0);
  }
  if (has(mode, kToInteger)) value = whole_number(value, rounding_of(mode));
  if (!is_floating(to)) return real_as_integer(to, from, value);

  if (has(mode, kSat)) value = saturated(value);
  if (has(mode, kRelu) && value <= 0) value = 0;
  if (isnan(value) && (to == Type::kF64 || from == Type::kF64)) return nan_with_payload(to, value);
  const uint64_t result = encoded_real(to, value, mode);
  return to == Type::kF32 ? bits_of(flushed(mode, as_float(result))) : result;
}

void convert_one(const Instruction& in, Step& step) {
  const Mode mode = Mode(in.mode);
  for (int lane : EachLane{step.lanes}) {
    const uint64_t bits = read_lane(step, in.operands[1], lane);
    const uint64_t result = converted(mode, result_type_of(mode), source_type_of(mode), bits);
    write_lane(step, in.operands[0], lane, result);
  }
}

uint32_t converted_two(Mode mode, uint32_t high, uint32_t low) {
  const Type to = element_of(result_type_of(mode)), from = element_of(source_type_of(mode));
  return converted(mode, to, from, high) << 8 * bytes_of(to) | converted(mode, to, from, low);
}

uint32_t converted_pair(Mode mode, uint32_t pair) {
  return converted_two(mode, pair >> 4 * bytes_of(source_type_of(mode)), pair);
}

bool is_convertible(Type type) {
  using enum Type;
  return is_floating(type) || (type >= kU8 && type <= kU64) || (type >= kS8 && type <= kS64);
}

void take_conversion_modifiers(Decoder& decoder) {
  const int to_integer = decoder.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (to_integer >= 0) {
    decoder.instruction.mode |= kToInteger;
    set_variant(decoder, to_integer);
  } else if (decoder.take("rna")) {
    set_variant(decoder, uint32_t(Rounding::kAway));
  } else {
    take_rounding(decoder);
  }
  for (Flag flag : {kFtz, kSat, kRelu, kSatFinite}) take_flag(decoder, flag);
}

// The variant is the bits in a field, and the fields of c move up to make room for two more.
uint32_t packed_fields(Mode mode, int32_t a, int32_t b, uint32_t c) {
  const int width = variant_of(mode);
  uint64_t result = c;
  for (int32_t value : {a, b}) {
    const Exact field = clamped(value, width, is_signed(result_type_of(mode)));
    result = result << width | extended(field, width, false);
  }
  return result;
}

uint32_t packed_two_fields(Mode mode, int32_t a, int32_t b) { return packed_fields(mode, a, b, 0); }

Execute decode_packing_conversion(Decoder& decoder) {
  const int field = decoder.take_one_of({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  if (field < 0 || !decoder.take("sat") || !decoder.take("s32")) decoder.refuse();
  const int width = 2 << field / 2;
  set_variant(decoder, width);
  set_types(decoder, field % 2 ? Type::kS32 : Type::kU32, Type::kS32);
  decoder.instruction.flow = Flow::kNone;
  if (width < 16 && !decoder.take("b32")) decoder.refuse();
  take_operands(decoder, Type::kB32, width < 16 ? 3 : 2);
  return width < 16 ? lane_by_lane<packed_fields> : lane_by_lane<packed_two_fields>;
}

Execute decode_conversion(Decoder& decoder) {
  if (decoder.take("pack")) return decode_packing_conversion(decoder);
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  if (!is_convertible(to) || !is_convertible(from)) decoder.refuse();
  take_conversion_modifiers(decoder);
  set_types(decoder, to, from);

  const bool makes_pair = element_of(to) != to, takes_pair = element_of(from) != from;
  Execute general = convert_one;
  if (makes_pair && from == Type::kF32) {
    take_operands(decoder, to, {from, from});
    decoder.instruction.flow = Flow::kNone;
    general = lane_by_lane<converted_two>;
  } else {
    if (makes_pair != takes_pair) decoder.refuse();
    take_operands(decoder, to, {from});
    if (makes_pair) general = lane_by_lane<converted_pair>;
  }
  const Execute common = common_conversion(mode_of(decoder));
  return common ? common : general;
}

const Family kConversions = {{"cvt"}, decode_conversion};

}  // namespace
}  // namespace sim
