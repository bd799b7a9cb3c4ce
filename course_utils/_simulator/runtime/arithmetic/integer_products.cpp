// Integer products: whole, halves of them, of 24 bits, and dot products of bytes.
#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {
namespace {

template <class T>
T low_product(T a, T b) {
  return a * b;
}

template <class T>
T low_product_added(T a, T b, T c) {
  return a * b + c;
}

template <class T>
using Doubled = std::conditional_t<sizeof(T) == 2, uint32_t,
                                   std::conditional_t<sizeof(T) == 4, uint64_t, unsigned __int128>>;

template <class T>
Doubled<T> wide_product(T a, T b) {
  return Doubled<T>(a) * Doubled<T>(b);
}

template <class T>
Doubled<T> wide_product_added(T a, T b, Doubled<T> c) {
  return wide_product(a, b) + c;
}

template <class T>
T high_product(T a, T b) {
  return wide_product(a, b) >> 8 * sizeof(T);
}

template <class T>
T high_product_added(Mode mode, T a, T b, T c) {
  const Exact sum = Exact(high_product(a, b)) + c;
  return has(mode, kSat) ? clamped(sum, 32, true) : sum;
}

Execute decode_low_product(Decoder& decoder, Type type, bool adds) {
  take_operands(decoder, type, 2 + adds);
  if (bytes_of(type) == 8) {
    return adds ? lanewise<low_product_added<uint64_t>> : lanewise<low_product<uint64_t>>;
  }
  return adds ? lanewise<low_product_added<uint32_t>> : lanewise<low_product<uint32_t>>;
}

Execute decode_high_product(Decoder& decoder, Type type, bool adds) {
  take_operands(decoder, type, 2 + adds);
  if (adds && type == Type::kS32) take_flag(decoder, kSat);
  return for_integer(type, [&]<class T>(T) -> Execute {
    if (adds) return lane_by_lane<high_product_added<T>>;
    // Division by a constant is made of this.
    if constexpr (sizeof(T) == 4) {
      return lanewise<high_product<T>>;
    } else {
      return lane_by_lane<high_product<T>>;
    }
  });
}

Execute decode_wide_product(Decoder& decoder, Type type, bool adds) {
  const Type wide = bytes_of(type) == 2 ? Type::kB32 : Type::kB64;
  if (adds) {
    take_operands(decoder, wide, {type, type, wide});
  } else {
    take_operands(decoder, wide, {type, type});
  }
  return for_integer(type, [&]<class T>(T) -> Execute {
    if constexpr (sizeof(T) == 8) {
      decoder.refuse();
    } else {
      return adds ? lanewise<wide_product_added<T>> : lanewise<wide_product<T>>;
    }
  });
}

Execute decode_integer_product(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  const bool adds = decoder.opcode() == "mad";
  if (decoder.take("cc")) decoder.refuse();
  if (decoder.take("lo")) return decode_low_product(decoder, type, adds);
  if (decoder.take("hi")) return decode_high_product(decoder, type, adds);
  if (decoder.take("wide")) return decode_wide_product(decoder, type, adds);
  decoder.refuse();
}

// The variant is how many low bits of the 48 are dropped.
uint32_t product24_added(Mode mode, uint32_t a, uint32_t b, int32_t c) {
  const bool has_sign = is_signed(source_type_of(mode));
  const Exact product = extended(a, 24, has_sign) * extended(b, 24, has_sign);
  const Exact sum = (product >> variant_of(mode)) + c;
  return has(mode, kSat) ? clamped(sum, 32, true) : sum;
}

uint32_t product24(Mode mode, uint32_t a, uint32_t b) { return product24_added(mode, a, b, 0); }

Execute decode_product24(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kU32, Type::kS32});
  const int half = decoder.take_one_of({"lo", "hi"});
  if (half < 0) decoder.refuse();
  const bool adds = decoder.opcode() == "mad24";
  if (adds && half == 1 && type == Type::kS32) take_flag(decoder, kSat);
  set_variant(decoder, 16 * half);
  set_types(decoder, type, type);
  take_operands(decoder, type, 2 + adds);
  return adds ? lane_by_lane<product24_added> : lane_by_lane<product24>;
}

// The mode's two types are those of a and b. The variant is the first byte of b that is used.
template <int COUNT>
uint32_t dot_product(Mode mode, uint32_t a, uint32_t b, uint32_t c) {
  constexpr int width = 32 / COUNT;
  b >>= 8 * variant_of(mode);
  for (int place = 0; place < COUNT; place++) {
    const int32_t left = extended(a >> width * place, width, is_signed(result_type_of(mode)));
    const int32_t right = extended(b >> 8 * place, 8, is_signed(source_type_of(mode)));
    c += left * right;
  }
  return c;
}

Execute decode_dot_product(Decoder& decoder) {
  const Type left = take_type_among(decoder, {Type::kU32, Type::kS32});
  const Type right = take_type_among(decoder, {Type::kU32, Type::kS32});
  set_types(decoder, left, right);
  take_operands(decoder, Type::kB32, 3);
  if (decoder.opcode() == "dp4a") return lane_by_lane<dot_product<4>>;
  const int half = decoder.take_one_of({"lo", "hi"});
  if (half < 0) decoder.refuse();
  set_variant(decoder, 2 * half);
  return lane_by_lane<dot_product<2>>;
}

const Family kIntegerProducts = {{"mul", "mad"}, decode_integer_product};
const Family kProducts24 = {{"mul24", "mad24"}, decode_product24};
const Family kDotProducts = {{"dp4a", "dp2a"}, decode_dot_product};

}  // namespace
}  // namespace sim
