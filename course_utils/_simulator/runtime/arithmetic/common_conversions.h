// The conversions that are worth vectorising.
#pragma once

#include "code/lanewise.h"

namespace sim {

// Null if the conversion that the mode describes is not one of them.
Execute common_conversion(Mode mode);

}  // namespace sim
