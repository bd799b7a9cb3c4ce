// Finds two accesses to one address that nothing puts in order, and reads of unwritten shared
// memory. A race does not depend on the values, so a kernel fails even if its answer is right.
#pragma once

#include "checks/history.h"

namespace sim {

// Checks any access, and puts it on record. `value` is what a store is about to write, if that is
// known. Returns false if it reads only bytes that have not been written, or if its race is
// deferred.
bool check_access(const Site& site, Thread thread, size_t offset, size_t bytes,
                  const char* value = nullptr);

// The same for a warp's loads. Returns the lanes that read unwritten memory.
Lanes check_reads(const Site& site, Warp& warp, Lanes lanes, const Offsets& offsets, size_t bytes);
// The same for a warp's stores, up to the first that needs check_access. Returns those that are left.
Lanes check_plain_writes(const Site& site, Warp& warp, Lanes lanes, const Offsets& offsets,
                         size_t bytes);

void restamp_write(const Site& site, Thread thread, size_t offset, size_t bytes, Time time);
// After a store of what was itself unwritten. It still races with other writes.
void leave_unwritten(const Site& site, Thread thread, size_t offset, size_t bytes);

// race_reports.cpp
[[noreturn]] void report_race(Stamp earlier, Stamp later, size_t offset);
[[noreturn]] void report_in_flight(Stamp copy, const Site& site, Thread thread, size_t offset);

}  // namespace sim
