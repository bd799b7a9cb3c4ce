#include "checks/mbarriers.h"

#include <algorithm>
#include <unordered_map>

#include "checks/chunks.h"
#include "machine/numbering.h"
#include "machine/work.h"
#include "memory/addresses.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

constexpr size_t kBarrierBytes = 8;
constexpr int kLargestCount = (1 << 20) - 1;  // of a phase's arrivals, or of its bytes

struct Mbarriers {
  std::deque<Mbarrier> all;
  std::unordered_map<const char*, Mbarrier*> by_address;
};

ClusterState<Mbarriers> mbarriers;

struct BarrierPlace {
  const Site& site;
  size_t offset;
  Mbarrier*& barrier;

  std::string name() const {
    if (site.array.element_bytes == kBarrierBytes) return site.array.element_at(offset);
    return text("the barrier at byte %zu of %s", offset, site.array.name.c_str());
  }
};

BarrierPlace place_of_barrier(const Instruction& in, Thread thread, uint64_t address) {
  const Access access = {&in, Operation::kSum, Space::kShared};
  if (!is_near_shared(address)) report_wrong_memory(thread, access);
  const Site& site = site_of(access, thread, address, kBarrierBytes);
  if (address % kBarrierBytes) report_misaligned(thread, site, address, kBarrierBytes);
  const size_t offset = address - site.array.begin;
  return {site, offset, mbarriers->by_address[bytes_of_array(site, thread) + offset]};
}

[[noreturn]] void report_unordered_set_up(const Mbarrier& barrier, Event set_up, Event use) {
  fault("barrier set-up race",
        text("%s sets up %s and %s uses it, and nothing says which comes first",
             who(set_up.thread).c_str(), barrier.name.c_str(), thread_name(use.thread).c_str()),
        {set_up.in, "set up"}, {use.in, "use"});
}

// A warp's lanes are taken to pass a wait together, as they do when one arrives for all.
void record_passing(Mbarrier& barrier, const PhaseWait& wait) {
  const auto is_same_warp = [&](const PhaseWait& other) {
    return other.thread / 32 == wait.thread / 32;
  };
  const auto first = std::find_if(barrier.passed.rbegin(), barrier.passed.rend(), is_same_warp);
  if (first == barrier.passed.rend()) return barrier.passed.push_back(wait);
  if (first->thread == wait.thread) *first = wait;
}

}  // namespace

void set_up_barrier(const Instruction& in, Thread thread, uint64_t address, int arrivals) {
  const BarrierPlace place = place_of_barrier(in, thread, address);
  if (arrivals < 1 || arrivals > kLargestCount) {
    fault("barrier count", text("%s sets up %s for %d arrivals", who(thread).c_str(),
                                place.name().c_str(), arrivals));
  }
  const Event set_up = {thread.number(), now, &in};
  Mbarrier*& barrier = place.barrier;
  if (barrier && barrier->last_use.in && !comes_after(thread, barrier->last_use)) {
    report_unordered_set_up(*barrier, set_up, barrier->last_use);
  }
  // One that has been used gets a new number, so that what is known of its old phases is void.
  if (!barrier || barrier->last_use.in) {
    barrier = &mbarriers->all.emplace_back(
        Mbarrier{&owner_of(place.site, *thread.warp), unsigned(mbarriers->all.size())});
  }
  barrier->name = place.name();
  barrier->arrivals_per_phase = arrivals;
  barrier->set_up = set_up;
  barrier->phases = {{arrivals}};
  mark_barrier(place.site, *thread.warp, place.offset, true);
}

void retire_barrier(const Instruction& in, Thread thread, uint64_t address) {
  const BarrierPlace place = place_of_barrier(in, thread, address);
  place.barrier = nullptr;
  mark_barrier(place.site, *thread.warp, place.offset, false);
}

Mbarrier& use_barrier(const Instruction& in, Warp& warp, Lanes lanes, uint64_t address) {
  steps += count_lanes(lanes);
  const Thread first = {&warp, first_lane(lanes)};
  const BarrierPlace place = place_of_barrier(in, first, address);
  if (!place.barrier) {
    fault("barrier not set up", text("%s uses %s before any thread has set it up",
                                     who(first).c_str(), place.name().c_str()));
  }
  Mbarrier& barrier = *place.barrier;
  for (int lane : EachLane{lanes}) {
    barrier.last_use = {Thread{&warp, lane}.number(), now, &in};
    if (comes_after({&warp, lane}, barrier.set_up)) continue;
    report_unordered_set_up(barrier, barrier.set_up, barrier.last_use);
  }
  return barrier;
}

int phases_waited_for(Thread thread, const Mbarrier& barrier) {
  return phases_included(view_of(thread).learned, barrier.owner->number, barrier.number);
}

// Without a wait, a thread knows that a phase has ended if it comes after all that ends it.
int phases_known(Thread thread, const Mbarrier& barrier) {
  const int waited_for = phases_waited_for(thread, barrier);
  const auto is_known = [&](const Event& arrival) { return comes_after(thread, arrival); };
  for (int count = barrier.phase(); count > waited_for; count--) {
    const Phase& last = barrier.phases[count - 1];
    if (!last.copied_bytes && std::ranges::all_of(last.arrivals, is_known)) return count;
  }
  return waited_for;
}

void end_phase_if_complete(Mbarrier& barrier, Witness last_step) {
  const Phase& phase = barrier.phases.back();
  if (barrier.missing_arrivals() > 0 || phase.copied_bytes < phase.announced_bytes) return;
  if (phase.copied_bytes > phase.announced_bytes) {
    report_wrong_bytes(barrier, barrier.phase(), phase.copied_bytes, last_step);
  }
  for (const PhaseWait& wait : barrier.passed) {
    if (lanes_included(barrier.released, wait.thread / 32, kAllLanes, wait.time)) continue;
    report_overtaken(barrier, wait, last_step);
  }
  trace_opening(&barrier);
  barrier.passed.clear();
  barrier.phases.push_back({barrier.arrivals_per_phase});
  Knowledge ended;
  ended.phases.resize(barrier.number + 1);
  ended.phases.back() = barrier.phase();
  barrier.at_last_end = barrier.released =
      joined(barrier.released, clock_of_block(barrier.owner->number, std::move(ended)));
  grid.signals_sent++;
}

void expect_bytes(Mbarrier& barrier, Thread thread, int bytes) {
  if (bytes < 0 || bytes > kLargestCount) {
    fault("barrier count",
          text("%s tells %s to expect %d bytes", who(thread).c_str(), barrier.name.c_str(), bytes));
  }
  if (barrier.missing_arrivals() > 0) barrier.phases.back().announced_bytes += bytes;
}

int arrive(const Instruction& in, Mbarrier& barrier, Warp& warp, Lanes lanes, int count,
           bool drops) {
  const int first_phase = barrier.phase();
  const Time time = now;
  trace_arrival(warp, &barrier, Gate::kMbarrier);
  barrier.released = joined(barrier.released, release(warp, lanes));
  for (int lane : EachLane{lanes}) {
    const Thread thread = {&warp, lane};
    const Event arrival = {thread.number(), time, &in};
    if (barrier.missing_arrivals() < std::max(count, 1) ||
        phases_known(thread, barrier) < barrier.phase()) {
      report_early_arrival(barrier, arrival);
    }
    barrier.phases.back().arrivals.push_back(arrival);
    barrier.phases.back().arrived += count;
    if (drops) barrier.arrivals_per_phase -= count;
    end_phase_if_complete(barrier, {&in, "arrives"});
  }
  return first_phase;
}

Lanes test_phase(const Instruction& in, Mbarrier& barrier, Warp& warp, Lanes lanes, int parity) {
  barrier.last_waits.resize(32 * grid.warps_per_block);
  Lanes ended = 0, learners = 0;
  for (int lane : EachLane{lanes}) {
    const Thread thread = {&warp, lane};
    const int known = phases_known(thread, barrier), meant = known - ((known ^ parity) & 1);
    if (barrier.phase() == meant) continue;
    PhaseWait& wait = barrier.last_waits[32 * warp.rank + lane];
    wait = {{thread.number(), now, &in}, meant, meant < 0 || (wait.in && wait.meant == meant)};
    if (barrier.phase() > meant + 1) {
      report_overtaken(barrier, wait, {barrier.phases[meant + 1].arrivals.back().in, "arrives"});
    }
    record_passing(barrier, wait);
    ended |= thread.bit();
    if (meant < 0) continue;
    barrier.phases[meant].was_awaited = true;
    learners |= thread.bit();
  }
  if (learners) {
    acquire(warp, learners, barrier.at_last_end);
    trace_wait(warp, &barrier);
  }
  return ended;
}

PhaseWait latest_wait_of(unsigned thread) {
  PhaseWait latest = {};
  for (const Mbarrier& barrier : mbarriers->all) {
    const PhaseWait wait = barrier.last_wait_of(thread);
    if (wait.in && wait.time >= latest.time) latest = wait;
  }
  return latest;
}

void check_copies_have_landed(const Block& block) {
  for (const Mbarrier& barrier : mbarriers->all) {
    for (int number = barrier.phase(); barrier.owner == &block && number >= 0; number--) {
      const Phase& phase = barrier.phases[number];
      if (phase.was_awaited) break;
      if (!phase.copied_bytes) continue;
      fault("copy outlives block",
            text("%s starts a copy that phase %d of %s counts, and the block ends with no thread "
                 "having waited for that phase",
                 who(phase.last_copy.thread).c_str(), number, barrier.name.c_str()),
            {phase.last_copy.in, "copy"}, barrier.origin());
    }
  }
}

}  // namespace sim
