// Any floating-point type, with any rounding. This is for rare instructions: it is slow.
#pragma once

#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {

Type element_of(Type type);  // f16 for f16x2, and so on; otherwise the type itself

double value_of(Type type, uint64_t bits);

// Both follow the mode's rounding and .satfinite. A NaN becomes the type's canonical one.
uint64_t encoded_real(Type type, double value, Mode mode);
uint64_t encoded_integer(Type type, Exact value, Mode mode);

}  // namespace sim
