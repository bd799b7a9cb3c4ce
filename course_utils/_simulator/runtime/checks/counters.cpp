#include "checks/counters.h"

#include <map>

#include "checks/order.h"
#include "checks/signals.h"
#include "code/lane_groups.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

struct Count : Event {
  size_t follows;  // how many of the first counts it is sure to come after
  Clock so_far;    // what it and those before it pass on, kept where a wait could need it
};

struct Counter {
  uint32_t start;  // its value before the counts
  std::vector<Count> counts;
  size_t most_awaited = 0;  // of the counts, by this wait:
  Event wait = {};
};

LaunchState<std::map<const uint32_t*, Counter>> global_counters;

const uint32_t* counter_address(const Site& site, size_t offset) {
  return reinterpret_cast<const uint32_t*>(site.array.begin + offset);
}

std::string name_of_counter(const Site& site, size_t offset) {
  const Array& array = site.array;
  if (array.element_bytes == sizeof(uint32_t)) return array.element_at(offset);
  return text("the counter at byte %zu of %s", offset, array.name.c_str());
}

// Anything else that changes the counter starts its history again.
Counter& counter_at(const uint32_t* address) {
  Counter& counter = (*global_counters)[address];
  if (counter.start + counter.counts.size() != *address) counter = {*address};
  return counter;
}

const Clock& passed_on_by(Counter& counter, size_t counts, const uint32_t* address) {
  Clock& clock = counter.counts[counts - 1].so_far;
  if (!clock) clock = signal_to_all(address);
  return clock;
}

[[noreturn]] void report_uncertain_count(const std::string& name, const Counter& counter,
                                         size_t awaited, Event wait, const Count& late) {
  const Count& missed = counter.counts[late.follows];
  fault("uncertain count",
        text("%s waits for %s to reach %zu, but it can get there with a count by %s of %s in "
             "place of one by %s of %s",
             who(wait.thread).c_str(), name.c_str(), counter.start + awaited,
             thread_name(late.thread).c_str(), block_name(late.thread).c_str(),
             thread_name(missed.thread).c_str(), block_name(missed.thread).c_str()),
        {wait.in, "waits"}, {late.in, "counts"});
}

// For lanes that have found at least that count. False if it has not come by counts alone.
bool acquire_counts(const Site& site, Warp& warp, Lanes lanes, size_t offset, uint32_t count) {
  const uint32_t* address = counter_address(site, offset);
  Counter& counter = counter_at(address);
  if (count == 0) return true;
  if (count <= counter.start || count > *address) return false;

  const size_t awaited = count - counter.start;
  const Event wait = {Thread{&warp, first_lane(lanes)}.number(), now, site.in};
  // The simulator has run that block first, but a GPU need not.
  if (const Count& first = counter.counts.front(); !cluster.has_thread(first.thread)) {
    fault("not cooperative",
          text("%s waits at %s for %s, which may not start until this block ends",
               who(wait.thread).c_str(), name_of_counter(site, offset).c_str(),
               block_name(first.thread).c_str()),
          {wait.in, "waits"}, {first.in, "counts"});
  }
  for (size_t i = awaited; i < counter.counts.size(); i++) {
    if (counter.counts[i].follows >= awaited) continue;
    report_uncertain_count(name_of_counter(site, offset), counter, awaited, wait,
                           counter.counts[i]);
  }
  if (awaited > counter.most_awaited)
    std::tie(counter.most_awaited, counter.wait) = std::pair(awaited, wait);
  acquire(warp, lanes, passed_on_by(counter, awaited, address));
  return true;
}

}  // namespace

void note_count(const Site& site, Thread thread, size_t offset) {
  const uint32_t* address = counter_address(site, offset);
  Counter& counter = counter_at(address);
  std::vector<Count>& counts = counter.counts;
  Count mine = {{thread.number(), view_of(thread).fences[int(Scope::kDevice)].time, site.in}};
  if (!counts.empty() && comes_after(thread, counts.back())) mine.follows = counts.back().follows;
  while (mine.follows < counts.size() && comes_after(thread, counts[mine.follows])) mine.follows++;
  if (mine.follows < counter.most_awaited) {
    report_uncertain_count(name_of_counter(site, offset), counter, counter.most_awaited,
                           counter.wait, mine);
  }
  if (mine.follows > 0 && mine.follows == counts.size())
    passed_on_by(counter, counts.size(), address);
  counts.push_back(mine);
}

Lanes note_poll(const Site& site, const Step& step, Lanes lanes, size_t offset) {
  Warp& warp = *step.warp;
  const Wait& wait = step.frame->routine->waits[site.in->wait - 1];
  const bool is_count = !sample && wait.count && site.acquires && site.space == Space::kGlobal &&
                        site.element_bytes == sizeof(uint32_t);
  warp.polls.resize(32);
  Lanes others = is_count ? 0 : lanes;
  const auto count_of = [&](int lane) -> uint32_t {
    return is_count ? step.values<uint32_t>(*wait.count)[lane] + wait.beyond_count : 0;
  };
  for_each_group(lanes, count_of, [&](Lanes same, uint32_t count) {
    Poll poll = {site.in, nullptr, &site, offset};
    if (is_count) {
      poll.count = count;
      const uint32_t value = *counter_address(site, offset);
      const bool is_short = value < count && int32_t(value) < int32_t(count);
      if (!is_short && !acquire_counts(site, warp, same, offset, count)) others |= same;
    }
    for (int lane : EachLane{same}) warp.polls[lane] = poll;
  });
  return others;
}

void report_endless_poll(Thread thread, const Poll& poll) {
  if (!poll.site) fault("endless poll", who(thread) + " is in a loop that never ends");
  const Site& site = *poll.site;
  const bool may_be_for_later_block = has_blocks_to_come() && site.space == Space::kGlobal;
  if (!poll.count) {
    const std::string name = site.array.element_at(poll.offset);
    if (may_be_for_later_block) {
      fault("later block", who(thread) + " waits for " + name +
                               " to change, which is left to blocks that have not started");
    }
    report_stuck("endless poll", who(thread) + " waits for ever for " + name + " to change",
                 *poll.in);
  }
  const uint32_t* address = counter_address(site, poll.offset);
  const Counter& counter = counter_at(address);
  const std::string name = name_of_counter(site, poll.offset);
  const Witness last = {counter.counts.empty() ? nullptr : counter.counts.back().in, "counts"};
  if (may_be_for_later_block) {
    fault("not cooperative",
          text("%s waits for %s to go from %u to %u. That is left to blocks that may not start "
               "until this one ends",
               who(thread).c_str(), name.c_str(), *address, *poll.count),
          {poll.in, "waits"}, last);
  }
  report_stuck("endless count",
               text("%s waits for ever for %s to reach %u. It stays at %u", who(thread).c_str(),
                    name.c_str(), *poll.count, *address),
               *poll.in, last);
}

}  // namespace sim
