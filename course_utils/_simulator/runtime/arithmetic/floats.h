// What a GPU does to floating-point values beyond IEEE 754. None of it branches on a value.
#pragma once

#include "arithmetic/modifiers.h"
#include "arithmetic/small_floats.h"

namespace sim {

constexpr uint32_t kSignBit = 0x80000000, kFloatNaN = 0x7fffffff;
constexpr uint64_t kDoubleNaN = 0xfff8000000000000, kQuietBit = 1ull << 51;

inline float canonical(float value) { return value != value ? as_float(kFloatNaN) : value; }

inline float flushed(float value) {
  return fabsf(value) < 0x1p-126f ? as_float(bits_of(value) & kSignBit) : value;
}

inline float flushed(Mode mode, float value) {
  const uint32_t kept = has(mode, kFtz) ? kSignBit : ~0u;
  return fabsf(value) < 0x1p-126f ? as_float(bits_of(value) & kept) : value;
}

// A GPU flushes a result that is too small once rounded to all its digits, even if rounding it as a
// subnormal would make it normal.
inline float flushed_result(Mode mode, float rounded, double exact) {
  const uint32_t kept = has(mode, kFtz) ? kSignBit : ~0u;
  return fabsf(float(exact * 0x1p24)) < 0x1p-102f ? as_float(bits_of(rounded) & kept) : rounded;
}

// To between 0 and 1. NaN becomes 0.
template <class T>
T saturated(T value) {
  const T positive = value > 0 ? value : 0;
  return positive < 1 ? positive : 1;
}

inline float finished(Mode mode, float result) {
  const uint32_t saturates = has(mode, kSat) ? ~0u : 0;
  const uint32_t plain = bits_of(canonical(flushed(mode, result)));
  return as_float((bits_of(saturated(as_float(plain))) & saturates) | (plain & ~saturates));
}

// A double keeps the payload of a NaN among its sources. The last one has precedence.
template <class... Sources>
double with_payload(double result, Sources... sources) {
  uint64_t nan = kDoubleNaN;
  ((nan = sources != sources ? bits_of(sources) | kQuietBit : nan), ...);
  return result != result ? as_double(nan) : result;
}

// A NaN is ignored, and -0 is less than +0.
template <bool GREATER, class T>
T extremum(T a, T b) {
  const T of_equals = std::bit_cast<T>(GREATER ? bits_of(a) & bits_of(b) : bits_of(a) | bits_of(b));
  const T chosen = (GREATER ? a > b : a < b) ? a : b;
  const T of_numbers = a == b ? of_equals : chosen;
  return b != b ? a : of_numbers;
}

// With .NaN and .xorsign.abs. The variant is whether it is the greater that is wanted.
inline float modified_extremum(Mode mode, float a, float b) {
  if (has(mode, kKeepsNaN) && (a != a || b != b)) return NAN;
  const uint32_t sign = has(mode, kXorSign) ? (bits_of(a) ^ bits_of(b)) & kSignBit : 0;
  if (has(mode, kXorSign)) a = fabsf(a), b = fabsf(b);
  return as_float(bits_of(variant_of(mode) ? extremum<true>(a, b) : extremum<false>(a, b)) | sign);
}

// Within an ulp or two, as ex2.approx is, and exact for whole numbers.
inline float power_of_two(float exponent) {
  const float above = exponent > -160 ? exponent : -160;
  const float bounded = above < 130 ? above : 130;
  const float whole = (bounded + 0x1.8p23f) - 0x1.8p23f;
  const float x = bounded - whole;
  float series = 1.5252734e-5f;  // the nth coefficient is log(2)^n / n!
  series = series * x + 1.5403530e-4f;
  series = series * x + 1.3333558e-3f;
  series = series * x + 9.6181291e-3f;
  series = series * x + 5.5504109e-2f;
  series = series * x + 2.4022651e-1f;
  series = series * x + 6.9314718e-1f;
  series = series * x + 1;
  // In two steps, since the power itself may be beyond a float's range.
  const int32_t first = int32_t(whole) >> 1, second = int32_t(whole) - first;
  const float power = series * as_float((first + 127) << 23) * as_float((second + 127) << 23);
  return exponent != exponent ? exponent : power;
}

}  // namespace sim
