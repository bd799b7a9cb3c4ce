// For rare instructions, which learn their types from the mode, so that they are compiled once.
#pragma once

#include <algorithm>

#include "code/instruction.h"
#include "ptx/types.h"

namespace sim {

using Exact = __int128;  // holds every integer of PTX, signed or not

inline uint64_t read_lane(const Step& step, const Operand& operand, int lane) {
  if (operand.width == Width::kDoubleWord) return step.values<uint64_t>(operand)[lane];
  return step.values<uint32_t>(operand)[lane];
}

inline void write_lane(const Step& step, const Operand& operand, int lane, uint64_t bits) {
  if (operand.width == Width::kDoubleWord) {
    step.values<uint64_t>(operand)[lane] = bits;
  } else {
    step.values<uint32_t>(operand)[lane] = bits;
  }
}

// The integer in the low `width` bits. That is from 1 to 64.
inline Exact extended(uint64_t bits, int width, bool has_sign) {
  const int spare = 64 - width;
  return has_sign ? Exact(int64_t(bits << spare) >> spare) : Exact(bits << spare >> spare);
}

inline Exact integer_of(Type type, uint64_t bits) {
  return extended(bits, 8 * bytes_of(type), is_signed(type));
}

inline Exact clamped(Exact value, int width, bool has_sign) {
  const Exact largest = (Exact(1) << (width - has_sign)) - 1;
  return std::clamp(value, has_sign ? -largest - 1 : 0, largest);
}

}  // namespace sim
