// Comparisons, and choices between two values.
#include <cmath>

#include "arithmetic/floats.h"
#include "arithmetic/formats.h"

namespace sim {
namespace {

// A comparison's variant is the set of outcomes for which it holds, and above that its Combination.
enum Outcome : uint32_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
enum class Combination { kAlone, kAnd, kOr, kXor };

Combination combination_of(Mode mode) { return Combination(variant_of(mode) >> 4); }

template <class T>
bool comparison_holds(Mode mode, T a, T b) {
  const uint32_t if_not_less = a == b ? kEqual : kGreater;
  uint32_t outcome = a < b ? kLess : if_not_less;
  if constexpr (std::is_floating_point_v<T>)
    outcome = std::isunordered(a, b) ? kUnordered : outcome;
  return outcome & variant_of(mode);
}

bool flushed_comparison_holds(Mode mode, float a, float b) {
  return comparison_holds(mode, flushed(a), flushed(b));
}

double compared_real(Mode mode, Type type, uint64_t bits) {
  const double value = value_of(type, bits);
  const double least_normal = type == Type::kF16 ? 0x1p-14 : 0x1p-126;
  return has(mode, kFtz) && fabs(value) < least_normal ? 0 : value;
}

// Of any type. `first` is the place of a, which b follows. `shift` picks a half of a pair.
Lanes compare_lanes(const Instruction& in, const Step& step, size_t first, int shift) {
  const Mode mode = Mode(in.mode);
  const Type type = element_of(source_type_of(mode));
  Lanes results = 0;
  for (int lane : EachLane{step.lanes}) {
    const uint64_t a = read_lane(step, in.operands[first], lane) >> shift;
    const uint64_t b = read_lane(step, in.operands[first + 1], lane) >> shift;
    const bool holds =
        is_floating(type)
            ? comparison_holds(mode, compared_real(mode, type, a), compared_real(mode, type, b))
            : comparison_holds(mode, integer_of(type, a), integer_of(type, b));
    results |= Lanes(holds) << lane;
  }
  return results;
}

Lanes combined(const Instruction& in, const Step& step, Lanes results) {
  const Combination combination = combination_of(Mode(in.mode));
  if (combination == Combination::kAlone) return results;
  const Lanes other = step.predicate(in.operands.back());
  if (combination == Combination::kAnd) return results & other;
  return combination == Combination::kOr ? results | other : results ^ other;
}

bool compares_pairs(Mode mode) { return element_of(source_type_of(mode)) != source_type_of(mode); }

// The operands are p, q, a, b and perhaps c. q is about the high halves, or else the opposite of p.
void set_predicates(const Instruction& in, Step& step) {
  const Lanes first = compare_lanes(in, step, 2, 0);
  const Lanes second = compares_pairs(Mode(in.mode)) ? compare_lanes(in, step, 2, 16) : ~first;
  const Lanes p = combined(in, step, first), q = combined(in, step, second);
  step.write_predicate(in.operands[0], p);
  step.write_predicate(in.operands[1], q);
}

// Truth is 1.0 in a floating-point type, and all ones in an integer.
void set_value(const Instruction& in, Step& step) {
  const Type type = element_of(result_type_of(Mode(in.mode)));
  const uint32_t truth = is_floating(type) ? encoded_integer(type, 1, Mode()) : ~0u;
  const bool has_halves = compares_pairs(Mode(in.mode));
  const Lanes low = combined(in, step, compare_lanes(in, step, 1, 0));
  const Lanes high = has_halves ? combined(in, step, compare_lanes(in, step, 1, 16)) : low;
  const uint32_t high_truth = has_halves ? truth << 16 : truth & 0xffff0000;
  for (int lane : EachLane{step.lanes}) {
    const uint32_t result =
        (low >> lane & 1 ? truth & 0xffff : 0) | (high >> lane & 1 ? high_truth : 0);
    write_lane(step, in.operands[0], lane, result);
  }
}

// Takes all the modifiers but the result's type, and returns the sources' type.
Type take_comparison(Decoder& decoder) {
  using enum Type;
  // In the order that makes each one's place, plus one, its set of outcomes.
  int outcomes = 1 + decoder.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                                          "equ", "leu", "gtu", "neu", "geu"});
  if (!outcomes) {
    constexpr int kUnsignedOutcomes[] = {0, kLess, kLess | kEqual, kGreater, kGreater | kEqual};
    outcomes = kUnsignedOutcomes[1 + decoder.take_one_of({"lo", "ls", "hi", "hs"})];
  }
  if (!outcomes) decoder.refuse();
  set_variant(decoder, outcomes | (1 + decoder.take_one_of({"and", "or", "xor"})) << 4);
  take_flag(decoder, kFtz);
  return take_type_among(decoder, {kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64, kF16,
                                   kF16x2, kBF16, kBF16x2, kF32, kF64});
}

void take_compared(Decoder& decoder, Type type) {
  const size_t count = combination_of(mode_of(decoder)) == Combination::kAlone ? 3 : 4;
  if (decoder.operand_count() != count) decoder.refuse();
  for (size_t operand = 1; operand < count; operand++) {
    if (decoder.elements_of(operand) != 1) decoder.refuse();
    decoder.source(operand, operand < 3 ? type : Type::kPred);
  }
}

Execute decode_setp(Decoder& decoder) {
  const Type type = take_comparison(decoder);
  set_types(decoder, Type::kPred, type);
  const bool is_half = is_floating(type) && type != Type::kF32 && type != Type::kF64;
  const bool is_plain = decoder.operand_count() == 3 && decoder.elements_of(0) == 1;
  if (is_half || !is_plain || combination_of(mode_of(decoder)) != Combination::kAlone) {
    if (decoder.operand_count() < 3) decoder.refuse();
    decoder.destination_and_predicate(0, Type::kPred);
    take_compared(decoder, type);
    return set_predicates;
  }
  take_operands(decoder, Type::kPred, {type, type});
  if (type == Type::kF64) return lanewise<comparison_holds<double>>;
  if (type == Type::kF32) {
    if (has(mode_of(decoder), kFtz)) return lanewise<flushed_comparison_holds>;
    return lanewise<comparison_holds<float>>;
  }
  return for_integer(type, []<class T>(T) -> Execute { return lanewise<comparison_holds<T>>; });
}

Execute decode_set(Decoder& decoder) {
  using enum Type;
  const Type result =
      take_type_among(decoder, {kU16, kS16, kU32, kS32, kF16, kF16x2, kBF16, kBF16x2, kF32});
  const Type type = take_comparison(decoder);
  set_types(decoder, result, type);
  if (decoder.operand_count() < 3 || decoder.elements_of(0) != 1) decoder.refuse();
  decoder.destination(0, result);
  take_compared(decoder, type);
  return set_value;
}

template <class T>
T selected(T a, T b, bool condition) {
  return condition ? a : b;
}

// `Sign` is the type of c.
template <class T, class Sign>
T selected_by_sign(Mode mode, T a, T b, Sign c) {
  if constexpr (std::is_same_v<Sign, float>) c = flushed(mode, c);
  return c >= 0 ? a : b;
}

Execute decode_selection(Decoder& decoder) {
  using enum Type;
  const Type type =
      take_type_among(decoder, {kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64, kF32, kF64});
  const bool is_wide = bytes_of(type) == 8;
  if (decoder.opcode() == "selp") {
    take_operands(decoder, type, {type, type, kPred});
    decoder.instruction.flow = Flow::kSelect;
    return is_wide ? lanewise<selected<uint64_t>> : lanewise<selected<uint32_t>>;
  }
  const Type sign = take_type_among(decoder, {kS32, kF32});
  take_operands(decoder, type, {type, type, sign});
  decoder.instruction.flow = Flow::kNone;
  if (sign == kS32) {
    if (is_wide) return lane_by_lane<selected_by_sign<uint64_t, int32_t>>;
    return lane_by_lane<selected_by_sign<uint32_t, int32_t>>;
  }
  take_flag(decoder, kFtz);
  if (is_wide) return lane_by_lane<selected_by_sign<uint64_t, float>>;
  return lane_by_lane<selected_by_sign<uint32_t, float>>;
}

enum class Property { kFinite, kInfinite, kNumber, kNotANumber, kNormal, kSubnormal };

template <class T>
bool has_property(Mode mode, T value) {
  switch (Property(variant_of(mode))) {
    case Property::kFinite:
      return std::isfinite(value);
    case Property::kInfinite:
      return std::isinf(value);
    case Property::kNumber:
      return !std::isnan(value);
    case Property::kNotANumber:
      return std::isnan(value);
    case Property::kNormal:
      return std::isnormal(value) || value == 0;
    default:
      return std::fpclassify(value) == FP_SUBNORMAL;
  }
}

Execute decode_property_test(Decoder& decoder) {
  const int property =
      decoder.take_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (property < 0) decoder.refuse();
  set_variant(decoder, property);
  const Type type = take_type_among(decoder, {Type::kF32, Type::kF64});
  take_operands(decoder, Type::kPred, {type});
  return type == Type::kF64 ? lane_by_lane<has_property<double>>
                            : lane_by_lane<has_property<float>>;
}

const Family kPredicateComparisons = {{"setp"}, decode_setp};
const Family kValueComparisons = {{"set"}, decode_set};
const Family kSelections = {{"selp", "slct"}, decode_selection};
const Family kPropertyTests = {{"testp"}, decode_property_test};

}  // namespace
}  // namespace sim
