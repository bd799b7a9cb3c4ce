// count_up and await_count: a release and an acquire, on a counter in global memory.
//
// A wait for n learns what the first n counts passed on, however many more have come by then. On a
// GPU they are the same n only if every later count comes after them all, so that is checked.
#include "global_counters.h"

#include <sim/hopper.h>

#include <map>

#include "mbarriers.h"

namespace sim {
namespace {

struct Count : Event {
  size_t follows;      // how many of the first counts it is sure to come after
  SharedClock so_far;  // what it and those before it pass on, kept where a wait could need it
};

struct Counter {
  unsigned start;  // its value before the counts
  std::vector<Count> counts;
  unsigned cluster_thread;  // the first of the cluster that `released` is about
  Clock released;
  size_t most_awaited = 0;  // of the counts, by this wait:
  Event wait = {};
};

struct Sleeper {
  Thread* thread;
  const unsigned* address;
  unsigned count;
};

std::map<const unsigned*, Counter> global_counters;
std::vector<Sleeper> counter_sleepers;

std::string name_of_counter(const unsigned* address) {
  const Array* array = global_array_holding(uintptr_t(address), sizeof *address);
  if (!array) return "a counter";
  const size_t offset = uintptr_t(address) - array->begin;
  if (array->element_bytes == sizeof *address) return array->element_at(offset);
  return text("the counter at byte %zu of %s", offset, array->name.c_str());
}

void check_counter_access(const char* instruction, const Access& access) {
  if (current->fiber->owns(access.address) || shared_array_of(access).array) {
    site_in(Space::kGlobal, instruction, access);  // which reports it
  }
  check(access, true);
}

// A store or an atomic that changes the counter starts its history again.
Counter& counter_at(const unsigned* address) {
  Counter& counter = global_counters[address];
  if (counter.start + counter.counts.size() != *address) counter = {*address};
  if (counter.cluster_thread != cluster.first_thread) counter.released = {};
  counter.cluster_thread = cluster.first_thread;
  return counter;
}

SharedClock passed_on_by(Counter& counter, size_t counts) {
  SharedClock& clock = counter.counts[counts - 1].so_far;
  if (!clock) clock = std::make_shared<Clock>(counter.released);
  return clock;
}

void report_uncertain_count(const unsigned* address, const Counter& counter, size_t awaited,
                            Event wait, const Count& late) {
  const Count& missed = counter.counts[late.follows];
  fault("uncertain count",
        text("%s waits for %s to reach %zu, but it can get there with a count by %s of %s in "
             "place of one by %s of %s",
             who(wait.thread).c_str(), name_of_counter(address).c_str(), counter.start + awaited,
             thread_name(late.thread).c_str(), block_name(late.thread).c_str(),
             thread_name(missed.thread).c_str(), block_name(missed.thread).c_str()),
        {wait.code, "waits"}, {late.code, "counts"});
}

void report_endless_count(const unsigned* address, unsigned count) {
  const Counter& counter = counter_at(address);
  const std::string name = name_of_counter(address);
  const Witness last = {counter.counts.empty() ? 0 : counter.counts.back().code, "counts"};
  if (has_blocks_to_come()) {
    fault("not cooperative",
          text("%s waits for %s to go from %u to %u. That is left to blocks that may not start "
               "until this one ends",
               who().c_str(), name.c_str(), *address, count),
          {current->waiting_at, "waits"}, last);
  }
  report_stuck("endless count",
               text("%s waits for ever for %s to reach %u. It stays at %u", who().c_str(),
                    name.c_str(), count, *address),
               last);
}

// The simulator has run that block first, but a GPU need not.
void check_counters_run_too(const unsigned* address, const Counter& counter, Event wait) {
  const Count& first = counter.counts.front();
  if (cluster.has_thread(first.thread)) return;
  fault("not cooperative",
        text("%s waits at %s for %s, which may not start until this block ends", who().c_str(),
             name_of_counter(address).c_str(), block_name(first.thread).c_str()),
        {wait.code, "waits"}, {first.code, "counts"});
}

}  // namespace

void count_up(unsigned* address) {
  check_counter_access("count_up",
                       {uintptr_t(address), sizeof *address, Operation::kAtomic, CALLER});
  Counter& counter = counter_at(address);
  std::vector<Count>& counts = counter.counts;
  Count mine = {{current->number, now, CALLER}};
  if (!counts.empty() && comes_after(*current, counts.back().thread, counts.back().time)) {
    mine.follows = counts.back().follows;
  }
  while (mine.follows < counts.size() &&
         comes_after(*current, counts[mine.follows].thread, counts[mine.follows].time)) {
    mine.follows++;
  }
  if (mine.follows < counter.most_awaited) {
    report_uncertain_count(address, counter, counter.most_awaited, counter.wait, mine);
  }
  if (mine.follows > 0 && mine.follows == counts.size()) passed_on_by(counter, counts.size());
  counts.push_back(mine);
  release(*current, counter.released);
  ++*address;
}

void await_count(const unsigned* address, unsigned count) {
  check_counter_access("await_count",
                       {uintptr_t(address), sizeof *address, Operation::kVolatileRead, CALLER});
  while (*address < count) {
    current->waiting_at = CALLER;
    counter_sleepers.push_back({current, address, count});
    if (!wait_in(State::kAtCount)) report_endless_count(address, count);
  }
  receive_signal(*current);
  Counter& counter = counter_at(address);
  if (count <= counter.start) return;

  const size_t awaited = count - counter.start;
  const Event wait = {current->number, now, CALLER};
  check_counters_run_too(address, counter, wait);
  for (size_t i = awaited; i < counter.counts.size(); i++) {
    if (counter.counts[i].follows >= awaited) continue;
    report_uncertain_count(address, counter, awaited, wait, counter.counts[i]);
  }
  if (awaited > counter.most_awaited) {
    counter.most_awaited = awaited;
    counter.wait = wait;
  }
  acquire(*current, passed_on_by(counter, awaited));
}

void wake_at_counters() {
  size_t kept = 0;
  for (const Sleeper& sleeper : counter_sleepers) {
    if (*sleeper.address < sleeper.count) {
      counter_sleepers[kept++] = sleeper;
    } else {
      sleeper.thread->state = State::kReady;
    }
  }
  counter_sleepers.resize(kept);
}

void forget_global_counters() {
  global_counters.clear();
  counter_sleepers.clear();
}

}  // namespace sim
