#include "arithmetic/modifiers.h"

namespace sim {

bool take_flag(Decoder& decoder, Flag flag) {
  static constexpr const char* kNames[] = {"ftz", "sat", "relu", "satfinite", "NaN", "xorsign"};
  if (!decoder.take(kNames[__builtin_ctz(flag)])) return false;
  decoder.instruction.mode |= flag;
  return true;
}

bool take_rounding(Decoder& decoder) {
  const int rounding = decoder.take_one_of({"rn", "rz", "rm", "rp"});
  if (rounding >= 0) set_variant(decoder, rounding);
  return rounding >= 0;
}

void take_extremum_flags(Decoder& decoder) {
  take_flag(decoder, kKeepsNaN);
  if (take_flag(decoder, kXorSign) && !decoder.take("abs")) decoder.refuse();
}

Type take_type_among(Decoder& decoder, std::initializer_list<Type> types) {
  const Type taken = decoder.take_type();
  for (Type type : types) {
    if (type == taken) return type;
  }
  decoder.refuse();
}

Type take_integer_type(Decoder& decoder) {
  using enum Type;
  return take_type_among(decoder, {kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64});
}

namespace {

void require_scalars(Decoder& decoder, size_t count) {
  if (decoder.operand_count() != count) decoder.refuse();
  for (size_t operand = 0; operand < count; operand++) {
    if (decoder.elements_of(operand) != 1) decoder.refuse();
  }
}

}  // namespace

void take_operands(Decoder& decoder, Type result, std::initializer_list<Type> sources) {
  require_scalars(decoder, 1 + sources.size());
  decoder.destination(0, result);
  size_t operand = 1;
  for (Type type : sources) decoder.source(operand++, type);
}

void take_operands(Decoder& decoder, Type type, size_t source_count) {
  require_scalars(decoder, 1 + source_count);
  decoder.destination(0, type);
  for (size_t operand = 1; operand <= source_count; operand++) decoder.source(operand, type);
}

}  // namespace sim
