// In a sample, a block waits in vain for the others. They are taken to keep pace with it: its wait
// at an address ends once it has itself signalled there.
#pragma once

#include "memory/site.h"

namespace sim {

void note_own_signal(const Site& site, Thread thread, size_t offset);
bool skip_waits_for_other_blocks();  // for when no thread can go on. False if there are none.

}  // namespace sim
