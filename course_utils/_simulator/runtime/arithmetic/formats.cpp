#include "arithmetic/formats.h"

#include "arithmetic/floats.h"

namespace sim {
namespace {

struct Format {
  int exponent_bits, fraction_bits;
  int padding = 0;  // unused bits below the fraction

  uint64_t sign() const { return 1ull << (exponent_bits + fraction_bits); }
  uint64_t infinity() const { return sign() - (1ull << fraction_bits); }
  // e4m3 has no infinities, and uses their exponent for numbers.
  uint64_t largest() const { return exponent_bits == 4 ? sign() - 2 : infinity() - 1; }
  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
};

Format format_of(Type type) {
  switch (type) {
    case Type::kE4M3:
      return {4, 3};
    case Type::kE5M2:
      return {5, 2};
    case Type::kF16:
      return {5, 10};
    case Type::kBF16:
      return {8, 7};
    case Type::kTF32:
      return {8, 10, 13};
    case Type::kF32:
      return {8, 23};
    default:
      return {11, 52};
  }
}

// `lost` is the fraction of the last place that was cut off, times 2^64.
bool rounds_outwards(Rounding rounding, bool is_negative, bool is_odd, uint64_t lost) {
  constexpr uint64_t kTie = 1ull << 63;
  if (rounding == Rounding::kNearest) return lost > kTie || (lost == kTie && is_odd);
  if (rounding == Rounding::kAway) return lost >= kTie;
  return lost && rounding == (is_negative ? Rounding::kDown : Rounding::kUp);
}

// The bits, less the sign, of significand * 2^exponent.
uint64_t rounded_magnitude(Format format, bool is_negative, uint64_t significand, int exponent,
                           Mode mode) {
  if (significand == 0) return 0;
  const int zeros = std::countl_zero(significand);
  const int leading = exponent + 63 - zeros;
  const int scale = std::max(leading, format.least_exponent());
  const int cut = 63 - format.fraction_bits + scale - leading;
  const unsigned __int128 split =
      cut > 64 ? 1 : (unsigned __int128)(significand << zeros) << (64 - cut);

  // The leading one adds itself to the exponent, and so does a carry out of the fraction.
  uint64_t bits = uint64_t(scale - format.least_exponent()) << format.fraction_bits;
  bits += split >> 64;
  bits += rounds_outwards(rounding_of(mode), is_negative, bits & 1, split);
  if (bits <= format.largest()) return bits;
  const bool overflows = rounds_outwards(rounding_of(mode), is_negative, true, ~0ull);
  return overflows && !has(mode, kSatFinite) ? format.infinity() : format.largest();
}

uint64_t signed_bits(Format format, bool is_negative, uint64_t magnitude) {
  return (magnitude | (is_negative ? format.sign() : 0)) << format.padding;
}

}  // namespace

Type element_of(Type type) {
  if (type == Type::kF16x2) return Type::kF16;
  if (type == Type::kBF16x2) return Type::kBF16;
  if (type == Type::kE4M3x2) return Type::kE4M3;
  if (type == Type::kE5M2x2) return Type::kE5M2;
  return type;
}

double value_of(Type type, uint64_t bits) {
  if (type == Type::kE4M3) return from_e4m3(bits);
  if (type == Type::kE5M2) return from_e5m2(bits);
  if (type == Type::kF16) return from_f16(bits);
  if (type == Type::kBF16) return from_bf16(bits);
  return type == Type::kF64 ? as_double(bits) : as_float(bits);
}

uint64_t encoded_real(Type type, double value, Mode mode) {
  const Format format = format_of(type);
  const bool is_negative = signbit(value);
  if (isnan(value)) return signed_bits(format, false, format.sign() - 1);
  if (isinf(value)) {
    const uint64_t magnitude = has(mode, kSatFinite) ? format.largest() : format.infinity();
    return signed_bits(format, is_negative, magnitude);
  }
  int exponent;
  const uint64_t significand = frexp(fabs(value), &exponent) * 0x1p53;
  const uint64_t magnitude =
      rounded_magnitude(format, is_negative, significand, exponent - 53, mode);
  return signed_bits(format, is_negative, magnitude);
}

uint64_t encoded_integer(Type type, Exact value, Mode mode) {
  const Format format = format_of(type);
  const bool is_negative = value < 0;
  const uint64_t significand = is_negative ? -value : value;
  return signed_bits(format, is_negative,
                     rounded_magnitude(format, is_negative, significand, 0, mode));
}

}  // namespace sim
