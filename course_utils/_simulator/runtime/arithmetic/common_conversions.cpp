#include "arithmetic/common_conversions.h"

#include "arithmetic/floats.h"

namespace sim {
namespace {

template <class To, class From>
To cast(From value) {
  return To(value);
}

int32_t truncated_to_integer(float value) {
  const float inside = fabsf(value) < 0x1p31f ? value : 0;
  const int32_t above = value <= -0x1p31f ? INT32_MIN : int32_t(inside);
  return value >= 0x1p31f ? INT32_MAX : above;
}

int32_t nearest_integer(float value) { return truncated_to_integer(rintf(value)); }

template <float (*function)(float)>
float whole_float(Mode mode, float value) {
  return canonical(function(flushed(mode, value)));
}

float saturated_float(Mode mode, float value) { return saturated(flushed(mode, value)); }
double widened_float(Mode mode, float value) {
  return has(mode, kFtz) ? canonical(flushed(value)) : value;
}
float narrowed_double(Mode mode, double value) { return flushed(mode, float(value)); }
float widened_f16(uint32_t bits) { return canonical(from_f16(bits)); }

template <uint32_t (*narrowed)(float)>
uint32_t narrowed_pair(float high, float low) {
  return narrowed(high) << 16 | narrowed(low);
}

struct Conversion {
  Type to, from;
  uint32_t modifiers;
  Execute execute;
  bool allows_ftz = false;
};

constexpr uint32_t to_integer(Rounding rounding) { return kToInteger | uint32_t(rounding) << 8; }

}  // namespace

Execute common_conversion(Mode mode) {
  using enum Type;
  using enum Rounding;
  static constexpr Conversion kConversions[] = {
      {kS64, kS32, 0, lanewise<cast<int64_t, int32_t>>},
      {kU64, kU32, 0, lanewise<cast<uint64_t, uint32_t>>},
      {kU64, kU16, 0, lanewise<cast<uint64_t, uint16_t>>},
      {kU32, kU64, 0, lanewise<cast<uint32_t, uint64_t>>},
      {kS32, kS16, 0, lanewise<cast<int32_t, int16_t>>},
      {kS32, kS8, 0, lanewise<cast<int32_t, int8_t>>},
      {kU32, kU16, 0, lanewise<cast<uint32_t, uint16_t>>},
      {kU16, kU32, 0, lanewise<cast<uint32_t, uint16_t>>},
      {kU32, kU8, 0, lanewise<cast<uint32_t, uint8_t>>},
      {kF32, kS32, 0, lanewise<cast<float, int32_t>>},
      {kF32, kU32, 0, lanewise<cast<float, uint32_t>>},
      {kF32, kS64, 0, lanewise<cast<float, int64_t>>},
      {kF32, kU64, 0, lanewise<cast<float, uint64_t>>},
      {kF64, kS32, 0, lanewise<cast<double, int32_t>>},
      {kS32, kF32, to_integer(kZero), lanewise<truncated_to_integer>, true},
      {kS32, kF32, to_integer(kNearest), lanewise<nearest_integer>, true},
      {kF32, kF32, to_integer(kNearest), lanewise<whole_float<rintf>>, true},
      {kF32, kF32, to_integer(kZero), lanewise<whole_float<truncf>>, true},
      {kF32, kF32, to_integer(kDown), lanewise<whole_float<floorf>>, true},
      {kF32, kF32, kSat, lanewise<saturated_float>, true},
      {kF64, kF32, 0, lanewise<widened_float>, true},
      {kF32, kF64, 0, lanewise<narrowed_double>, true},
      {kF32, kF16, 0, lanewise<widened_f16>},
      {kF32, kBF16, 0, lanewise<from_bf16>},
      {kF16, kF32, 0, lanewise<float_to_f16>},
      {kBF16, kF32, 0, lanewise<float_to_bf16>},
      {kF16x2, kF32, 0, lanewise<narrowed_pair<float_to_f16>>},
      {kBF16x2, kF32, 0, lanewise<narrowed_pair<float_to_bf16>>},
  };
  for (const Conversion& conversion : kConversions) {
    if (conversion.to != result_type_of(mode) || conversion.from != source_type_of(mode)) continue;
    const uint32_t ignored = conversion.allows_ftz ? kFtz : Flag();
    if ((uint16_t(mode) & ~ignored) == conversion.modifiers) return conversion.execute;
  }
  return nullptr;
}

}  // namespace sim
