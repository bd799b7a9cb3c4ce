// The card's constants, each measured by a kernel of its own. tools/calibration says how.
#pragma once

namespace sim {

double measured(const char* name);

}  // namespace sim
