// Integer sums, differences and extrema. Where only low bits matter, 16 bits are computed as 32.
#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {
namespace {

template <class T>
T integer_sum(T a, T b) {
  return a + b;
}

template <class T>
T integer_difference(T a, T b) {
  return a - b;
}

int32_t saturated_sum(int32_t a, int32_t b) { return clamped(Exact(a) + b, 32, true); }
int32_t saturated_difference(int32_t a, int32_t b) { return clamped(Exact(a) - b, 32, true); }

uint32_t sum_of_pairs(uint32_t a, uint32_t b) {
  return ((a + b) & 0xffff) | ((a >> 16) + (b >> 16)) << 16;
}

bool is_integer_pair(Type type) { return type == Type::kU16x2 || type == Type::kS16x2; }

Type take_integer_or_pair(Decoder& decoder) {
  using enum Type;
  return take_type_among(decoder, {kU16, kU32, kU64, kS16, kS32, kS64, kU16x2, kS16x2});
}

Execute decode_integer_sum(Decoder& decoder) {
  const Type type = take_integer_or_pair(decoder);
  if (decoder.take("cc")) decoder.refuse();
  take_operands(decoder, type, 2);
  const bool saturates = type == Type::kS32 && decoder.take("sat");
  if (decoder.opcode() == "add") {
    if (saturates) return lane_by_lane<saturated_sum>;
    if (is_integer_pair(type)) return lanewise<sum_of_pairs>;
    return bytes_of(type) == 8 ? lanewise<integer_sum<uint64_t>> : lanewise<integer_sum<uint32_t>>;
  }
  if (saturates) return lane_by_lane<saturated_difference>;
  if (is_integer_pair(type)) decoder.refuse();
  if (bytes_of(type) == 8) return lanewise<integer_difference<uint64_t>>;
  return lanewise<integer_difference<uint32_t>>;
}

template <class T>
T integer_negation(T a) {
  return -a;
}

template <class T>
T integer_magnitude(T a) {
  return a < 0 ? -a : a;
}

Execute decode_integer_sign(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kS16, Type::kS32, Type::kS64});
  take_operands(decoder, type, 1);
  if (decoder.opcode() == "neg") {
    if (type == Type::kS64) return lanewise<integer_negation<uint64_t>>;
    return lanewise<integer_negation<uint32_t>>;
  }
  if (type == Type::kS16) return lane_by_lane<integer_magnitude<int16_t>>;
  if (type == Type::kS64) return lane_by_lane<integer_magnitude<int64_t>>;
  return lanewise<integer_magnitude<int32_t>>;
}

// The variant is whether it is the greater that is wanted.
template <class T>
T integer_extremum(Mode mode, T a, T b) {
  const T least = a < b ? a : b;
  return least ^ ((a ^ b) & -T(variant_of(mode)));
}

template <class T>
T rectified_extremum(Mode mode, T a, T b) {
  const T extremum = integer_extremum(mode, a, b);
  return has(mode, kRelu) && extremum < 0 ? 0 : extremum;
}

template <class T>
uint32_t extremum_of_pairs(Mode mode, uint32_t a, uint32_t b) {
  const uint16_t low = rectified_extremum<T>(mode, a, b);
  return low | uint32_t(rectified_extremum<T>(mode, a >> 16, b >> 16)) << 16;
}

Execute decode_integer_extremum(Decoder& decoder) {
  const Type type = take_integer_or_pair(decoder);
  take_operands(decoder, type, 2);
  set_variant(decoder, decoder.opcode() == "max");
  if (type == Type::kU16x2) return lane_by_lane<extremum_of_pairs<uint16_t>>;
  if (type == Type::kS16x2) {
    take_flag(decoder, kRelu);
    return lane_by_lane<extremum_of_pairs<int16_t>>;
  }
  if (type == Type::kS32 && take_flag(decoder, kRelu)) {
    return lane_by_lane<rectified_extremum<int32_t>>;
  }
  return for_integer(type, []<class T>(T) -> Execute { return lanewise<integer_extremum<T>>; });
}

template <class T>
T added_distance(T a, T b, T c) {
  return c + (a < b ? b - a : a - b);
}

Execute decode_added_distance(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  take_operands(decoder, type, 3);
  return for_integer(type, []<class T>(T) -> Execute { return lane_by_lane<added_distance<T>>; });
}

const Family kIntegerSums = {{"add", "sub"}, decode_integer_sum};
const Family kIntegerSigns = {{"neg", "abs"}, decode_integer_sign};
const Family kIntegerExtrema = {{"min", "max"}, decode_integer_extremum};
const Family kAddedDistances = {{"sad"}, decode_added_distance};

}  // namespace
}  // namespace sim
