// The counters that blocks wait at. (counters.h is about counting a kernel's traffic.)
#pragma once

namespace sim {

void wake_at_counters();  // those whose count has come, by whatever means
void forget_global_counters();

}  // namespace sim
