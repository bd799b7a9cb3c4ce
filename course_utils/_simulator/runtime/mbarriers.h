// mbarriers, and the bulk copies that they count.
//
// A thread's clock also says how many phases of each barrier it knows to have ended. On a GPU the
// barrier may be anywhere from there on, so that, and not this schedule, decides what a wait means.
#pragma once

#include <string>
#include <vector>

#include "fault.h"
#include "memory.h"
#include "threads.h"

namespace sim {

struct Event {
  unsigned thread;
  Time time;
  uintptr_t code;  // zero if there has been none
};

struct Phase {
  std::vector<Event> arrivals;
  long long announced_bytes = 0, copied_bytes = 0;
  Event last_copy = {};
  bool was_awaited = false;
};

struct Wait : Event {
  int asked, meant;  // the phase in the call, and the one that its lowest bit stands for
  bool is_stale;     // it could only return at once: for phase -1, or for the same phase again
};

struct Mbarrier {
  unsigned number;  // in the cluster
  std::string name;
  int arrivals_per_phase;
  Event set_up, last_use;
  std::vector<Phase> phases;     // up to the one that it is in
  Clock released;                // by all arrivals and copies so far
  SharedClock at_last_end;       // the same, as the last phase ended
  std::vector<Wait> last_waits;  // of each thread of the cluster
  std::vector<Wait> passed;      // each warp's first wait for the phase that ended last
  std::vector<Thread*> sleepers;

  int phase() const { return phases.size() - 1; }
  int missing_arrivals() const { return arrivals_per_phase - phases.back().arrivals.size(); }
  const Wait& last_wait_of(const Thread& thread) const {
    return last_waits[thread.number - cluster.first_thread];
  }
  Witness origin() const { return {set_up.code, "set up"}; }
};

// mbarriers.cpp
Mbarrier& use_barrier(void* address, const char* instruction, uintptr_t code);
int phases_waited_for(const Thread& thread, const Mbarrier& barrier);  // by it, or by others for it
int phases_known(const Thread& thread, const Mbarrier& barrier);
void end_phase_if_complete(Mbarrier& barrier, Witness last_step);
Wait latest_wait_of(const Thread& thread);  // at any barrier
const Mbarrier& barrier_awaited_by(const Thread& sleeper);
void check_copies_have_landed(const Block& block);
void forget_barriers();

// mbarrier_reports.cpp
void report_overtaken(const Mbarrier& barrier, const Wait& wait, Witness overtaker);
void report_early_arrival(const Mbarrier& barrier, Event arrival);
void report_endless_wait(const Mbarrier& barrier);
void report_wrong_bytes(const Mbarrier& barrier, int phase, long long copied_bytes, Witness step);

// bulk_copies.cpp
bool has_awaited_copy(const Thread& thread, unsigned copy_number);
void report_copy_in_flight(const Thread& thread, unsigned copy_number, const Site& site,
                           size_t offset);
void check_source_is_free(unsigned reader, Time time, const Site& write, size_t offset);
void forget_bulk_copies();

// bulk_sources.cpp
void check_source_is_published(const Site& source, size_t offset, size_t bytes);
void forget_global_fences();

}  // namespace sim
