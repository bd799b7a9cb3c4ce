#include "arithmetic/small_floats.h"

namespace sim {

// It has no infinities, and one NaN of each sign.
float from_e4m3(uint8_t bits) {
  if ((bits & 0x7f) == 0x7f) return NAN;
  return from_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 0x1p8f;
}

float from_e5m2(uint8_t bits) { return from_f16(bits << 8); }

}  // namespace sim
