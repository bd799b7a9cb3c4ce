// Counters that blocks wait at: red.release adds one, and a loop of ld.acquire waits for a count.
//
// A wait for n learns what the first n counts passed on, however many more have come by then. On a
// GPU they are the same n only if every later count comes after them all, so that is checked.
#pragma once

#include "memory/site.h"

namespace sim {

void note_count(const Site& site, Thread thread, size_t offset);  // before it is added and sent
// For a read in a loop that only waits. Returns the lanes that it has not dealt with as counts.
Lanes note_poll(const Site& site, const Step& step, Lanes lanes, size_t offset);
[[noreturn]] void report_endless_poll(Thread thread, const Poll& poll);

}  // namespace sim
