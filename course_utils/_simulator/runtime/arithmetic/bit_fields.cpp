// Counts and finds bits, and moves fields and bytes about.
#include <bit>

#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {
namespace {

constexpr uint32_t kNoBit = ~0u;

uint64_t low_bits(uint32_t count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

template <class T>
uint32_t population(T a) {
  return std::popcount(a);
}

template <class T>
uint32_t leading_zeros(T a) {
  return std::countl_zero(a);
}

template <class T>
T reversed_bits(T a) {
  T result = 0;
  for (size_t bit = 0; bit < 8 * sizeof(T); bit++) result = result << 1 | (a >> bit & 1);
  return result;
}

Execute decode_bit_count(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kB32, Type::kB64});
  const bool is_wide = type == Type::kB64;
  if (decoder.opcode() == "brev") {
    take_operands(decoder, type, 1);
    return is_wide ? lane_by_lane<reversed_bits<uint64_t>> : lane_by_lane<reversed_bits<uint32_t>>;
  }
  take_operands(decoder, Type::kU32, {type});
  if (decoder.opcode() == "popc") {
    return is_wide ? lane_by_lane<population<uint64_t>> : lane_by_lane<population<uint32_t>>;
  }
  return is_wide ? lane_by_lane<leading_zeros<uint64_t>> : lane_by_lane<leading_zeros<uint32_t>>;
}

// The variant is whether to count from the top.
template <class T>
uint32_t highest_bit(Mode mode, T a) {
  const std::make_unsigned_t<T> bits = a < 0 ? ~a : a;
  if (bits == 0) return kNoBit;
  return variant_of(mode) ? std::countl_zero(bits) : std::bit_width(bits) - 1;
}

template <class T>
T extracted_field(T a, uint32_t start, uint32_t length) {
  start &= 0xff;
  length &= 0xff;
  if (length == 0) return 0;
  const uint64_t shifted = Exact(a) >> std::min(start, 64u);
  return extended(shifted, std::min(length, 64u), std::is_signed_v<T>);
}

Execute decode_field_search(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kU32, Type::kS32, Type::kU64, Type::kS64});
  const bool extracts = decoder.opcode() == "bfe";
  if (extracts) {
    take_operands(decoder, type, {type, Type::kU32, Type::kU32});
  } else {
    set_variant(decoder, decoder.take("shiftamt"));
    take_operands(decoder, Type::kU32, {type});
  }
  return for_integer(type, [&]<class T>(T) -> Execute {
    if constexpr (sizeof(T) == 2) {
      decoder.refuse();
    } else {
      return extracts ? lane_by_lane<extracted_field<T>> : lane_by_lane<highest_bit<T>>;
    }
  });
}

template <class T>
T inserted_field(T field, T into, uint32_t start, uint32_t length) {
  start &= 0xff;
  if (start >= 8 * sizeof(T)) return into;
  const T mask = low_bits(length & 0xff) << start;
  return (into & ~mask) | (field << start & mask);
}

Execute decode_insertion(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kB32, Type::kB64});
  take_operands(decoder, type, {type, type, Type::kU32, Type::kU32});
  decoder.instruction.flow = Flow::kNone;
  if (type == Type::kB64) return lane_by_lane<inserted_field<uint64_t>>;
  return lane_by_lane<inserted_field<uint32_t>>;
}

uint32_t nth_set_bit(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) ? base : kNoBit;
  const int direction = offset > 0 ? 1 : -1;
  for (uint32_t bit = base; bit < 32; bit += direction) {
    if (mask >> bit & 1) offset -= direction;
    if (offset == 0) return bit;
  }
  return kNoBit;
}

Execute decode_nth_set_bit(Decoder& decoder) {
  take_operands(decoder, take_type_among(decoder, {Type::kB32}), 3);
  return lane_by_lane<nth_set_bit>;
}

// The variant is whether it is clamped, rather than wrapped.
uint32_t limited_count(Mode mode, uint32_t count) {
  return variant_of(mode) ? std::min(count, 32u) : count & 31;
}

uint32_t field_mask(Mode mode, uint32_t start, uint32_t length) {
  return low_bits(limited_count(mode, length)) << limited_count(mode, start);
}

uint32_t extended_field(Mode mode, uint32_t a, uint32_t length) {
  length = limited_count(mode, length);
  return length ? extended(a, length, is_signed(source_type_of(mode))) : 0;
}

Execute decode_field_mask(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kB32, Type::kU32, Type::kS32});
  const int clamps = decoder.take_one_of({"wrap", "clamp"});
  if (clamps < 0) decoder.refuse();
  set_variant(decoder, clamps);
  set_types(decoder, type, type);
  take_operands(decoder, type, 2);
  return decoder.opcode() == "bmsk" ? lane_by_lane<field_mask> : lane_by_lane<extended_field>;
}

// Each digit of the selector names one of eight bytes, and its top bit asks for that byte's sign.
uint32_t permuted_bytes(uint32_t a, uint32_t b, uint32_t selector) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (int place = 0; place < 4; place++) {
    const uint32_t digit = selector >> 4 * place;
    const uint32_t byte = (digit & 4 ? b : a) >> 8 * (digit & 3);
    result |= ((digit & 8 ? -(byte >> 7 & 1) : byte) & 0xff) << 8 * place;
  }
  return result;
}

uint32_t permuted_by_pattern(Mode mode, uint32_t a, uint32_t b, uint32_t choice) {
  static constexpr uint16_t kSelectors[6][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  return permuted_bytes(a, b, kSelectors[variant_of(mode)][choice & 3]);
}

Execute decode_permutation(Decoder& decoder) {
  take_operands(decoder, take_type_among(decoder, {Type::kB32}), 3);
  decoder.instruction.flow = Flow::kNone;
  const int pattern = decoder.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  if (pattern < 0) return lanewise<permuted_bytes>;
  set_variant(decoder, pattern);
  return lane_by_lane<permuted_by_pattern>;
}

const Family kBitCounts = {{"popc", "clz", "brev"}, decode_bit_count};
const Family kFieldSearches = {{"bfind", "bfe"}, decode_field_search};
const Family kInsertions = {{"bfi"}, decode_insertion};
const Family kNthSetBits = {{"fns"}, decode_nth_set_bit};
const Family kFieldMasks = {{"bmsk", "szext"}, decode_field_mask};
const Family kPermutations = {{"prmt"}, decode_permutation};

}  // namespace
}  // namespace sim
