// Stands in for the blocks that a sample leaves out. Those before this one have taken their tickets,
// and all keep pace with it: its wait at an address ends once it has itself signalled there.
#pragma once

#include "memory/site.h"

namespace sim {

// For an atomic that adds one to a counter and uses the result.
void take_earlier_tickets(const Step& step, char* counter, size_t bytes);
void note_own_signal(const Site& site, Thread thread, size_t offset);
bool skip_waits_for_other_blocks();  // for when no thread can go on. False if there are none.

}  // namespace sim
