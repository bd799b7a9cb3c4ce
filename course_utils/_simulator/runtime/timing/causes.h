// Finds what may cost a launch time, and replays it without each to see what that would save.
#pragma once

#include <string>

#include "timing/duration.h"

namespace sim {

std::string json_causes(const Workload& workload, const Duration& duration);

}  // namespace sim
