// The floating-point types of 8 and 16 bits. What is inline has no branches, so that it vectorises.
#pragma once

#include <math.h>
#include <stdint.h>

#include <bit>

namespace sim {

inline uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bits_of(double value) { return std::bit_cast<uint64_t>(value); }
inline float as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline double as_double(uint64_t bits) { return std::bit_cast<double>(bits); }

// These take the low half of a word, and ignore the other.
inline float from_f16(uint32_t bits) {
  const int32_t magnitude = bits & 0x7fff;
  const uint32_t subnormal = bits_of(float(magnitude) * 0x1p-24f);
  const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  const uint32_t normal = (magnitude << 13) + (rebias << 23);
  return as_float((bits & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
}
inline float from_bf16(uint32_t bits) { return as_float(bits << 16); }

float from_e4m3(uint8_t bits);
float from_e5m2(uint8_t bits);

// All of these round to nearest, and ties to even. Any NaN becomes 0x7fff.
inline uint32_t float_to_f16(float value) {
  const int32_t magnitude = bits_of(value) & 0x7fffffff;
  const int32_t subnormal = bits_of(as_float(magnitude) + 0.5f) - bits_of(0.5f);
  const int32_t normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const int32_t rounded = magnitude < int32_t(bits_of(0x1p-14f)) ? subnormal : normal;
  const uint32_t sign = bits_of(value) >> 16 & 0x8000;
  return value != value ? 0x7fff : sign | (rounded < 0x7c00 ? rounded : 0x7c00);
}

inline uint32_t float_to_bf16(float value) {
  const uint32_t bits = bits_of(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Cuts towards zero, and sets the last bit if anything was lost. Rounding the result to a narrower
// type is then the same as rounding the value.
inline float rounded_to_odd(double value) {
  const float nearest = float(value);
  const float excess = float((fabs(double(nearest)) - fabs(value)) * 0x1p1000);
  return as_float((bits_of(nearest) - (excess > 0)) | (fabsf(excess) > 0));
}

inline uint16_t to_f16(double value) { return float_to_f16(rounded_to_odd(value)); }
inline uint16_t to_bf16(double value) { return float_to_bf16(rounded_to_odd(value)); }

}  // namespace sim
