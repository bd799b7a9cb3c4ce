// mbarriers, and the bulk copies that they count.
//
// A thread's clock also says how many phases of each barrier it knows to have ended. On a GPU the
// barrier may be anywhere from there on, so that, and not this schedule, decides what a wait means.
#pragma once

#include <string>
#include <vector>

#include "checks/order.h"
#include "memory/site.h"
#include "report/fault.h"

namespace sim {

struct Phase {
  int expected_arrivals;
  int arrived = 0;
  std::vector<Event> arrivals;
  long long announced_bytes = 0, copied_bytes = 0;
  Event last_copy = {};
  bool was_awaited = false;
};

struct PhaseWait : Event {
  int meant;      // the phase that its parity stands for
  bool is_stale;  // it could only return at once: for phase -1, or for the same phase again
};

struct Mbarrier {
  const Block* owner;
  unsigned number;  // in the cluster
  std::string name;
  int arrivals_per_phase;
  Event set_up, last_use;
  std::vector<Phase> phases;          // up to the one that it is in
  Clock released;                     // by all arrivals and copies so far
  Clock at_last_end;                  // the same, as the last phase ended
  std::vector<PhaseWait> last_waits;  // that each thread of its block has passed
  std::vector<PhaseWait> passed;      // each warp's first wait for the phase that ended last

  int phase() const { return phases.size() - 1; }
  int missing_arrivals() const { return phases.back().expected_arrivals - phases.back().arrived; }
  PhaseWait last_wait_of(unsigned thread) const {
    const size_t place = thread - owner->first_thread;
    return place < last_waits.size() ? last_waits[place] : PhaseWait{};
  }
  Witness origin() const { return {set_up.in, "set up"}; }
};

// mbarriers.cpp. The addresses are generic.
void set_up_barrier(const Instruction& in, Thread thread, uint64_t address, int arrivals);
void retire_barrier(const Instruction& in, Thread thread, uint64_t address);
Mbarrier& use_barrier(const Instruction& in, Warp& warp, Lanes lanes, uint64_t address);
void expect_bytes(Mbarrier& barrier, Thread thread, int bytes);
// Each lane arrives `count` times. Returns the phase that the first arrival is for.
int arrive(const Instruction& in, Mbarrier& barrier, Warp& warp, Lanes lanes, int count,
           bool drops);
// Returns those of the lanes for which the phase of that parity has ended.
Lanes test_phase(const Instruction& in, Mbarrier& barrier, Warp& warp, Lanes lanes, int parity);

int phases_waited_for(Thread thread, const Mbarrier& barrier);  // by it, or by others for it
int phases_known(Thread thread, const Mbarrier& barrier);
void end_phase_if_complete(Mbarrier& barrier, Witness last_step);
PhaseWait latest_wait_of(unsigned thread);  // at any barrier
void check_copies_have_landed(const Block& block);

// mbarrier_reports.cpp
std::string phase_name(const Mbarrier& barrier, int phase);
[[noreturn]] void report_overtaken(const Mbarrier& barrier, const PhaseWait& wait,
                                   Witness overtaker);
[[noreturn]] void report_early_arrival(const Mbarrier& barrier, Event arrival);
[[noreturn]] void report_endless_wait(Thread thread, const Poll& poll);
[[noreturn]] void report_wrong_bytes(const Mbarrier& barrier, int phase, long long copied_bytes,
                                     Witness step);

// bulk_copies.cpp
const Site& site_of_bulk(const Instruction& in, Thread thread, Operation operation, Space space,
                         uint64_t address, int bytes);
void count_bulk_access(const Site& site, const Warp& warp, size_t offset, size_t bytes);
void copy_to_shared(const Instruction& in, Thread thread, uint64_t to, uint64_t from, int bytes,
                    uint64_t barrier_address);
bool has_awaited_copy(Thread thread, unsigned copy_number);
[[noreturn]] void report_copy_in_flight(Thread thread, unsigned copy_number, const Site& site,
                                        size_t offset);
void check_source_is_free(unsigned reader, Time time, const Site& write, Thread writer,
                          size_t offset);

}  // namespace sim
