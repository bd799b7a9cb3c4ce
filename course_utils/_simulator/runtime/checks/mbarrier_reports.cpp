// The words for what goes wrong with an mbarrier.
#include <set>

#include "checks/mbarriers.h"
#include "machine/numbering.h"
#include "machine/paths.h"

namespace sim {
namespace {

const char* parity_name(int phase) { return phase % 2 ? "an odd phase" : "an even phase"; }

[[noreturn]] void report_second_arrival(const Mbarrier& barrier, int phase, Event arrival) {
  const PhaseWait wait = latest_wait_of(arrival.thread);
  std::string message = text("%s arrives at %s again, and nothing tells it that phase %d has ended",
                             who(arrival.thread).c_str(), barrier.name.c_str(), phase);
  if (wait.is_stale)
    message += text(". Its last wait, for %s, returned at once", parity_name(wait.meant));
  fault("arrival runs ahead", message, {wait.is_stale ? wait.in : nullptr, "waits"},
        {arrival.in, "arrives"}, barrier.origin());
}

}  // namespace

// An instruction gives only the phase's lowest bit.
std::string phase_name(const Mbarrier& barrier, int phase) {
  return text("%s of %s (here phase %d)", parity_name(phase), barrier.name.c_str(), phase);
}

void report_overtaken(const Mbarrier& barrier, const PhaseWait& wait, Witness overtaker) {
  fault("wrong phase",
        text("%s waits for %s, but nothing keeps phase %d from ending first. The wait %s if it "
             "comes early, and may hang if it comes late",
             who(wait.thread).c_str(), phase_name(barrier, wait.meant).c_str(), wait.meant + 1,
             wait.is_stale ? "returns at once" : "works"),
        {wait.in, "waits"}, overtaker, barrier.origin());
}

void report_early_arrival(const Mbarrier& barrier, Event arrival) {
  const int full_phase = std::max(barrier.phase() - (barrier.missing_arrivals() > 0), 0);
  const Phase& phase = barrier.phases[full_phase];
  // A thread that has come twice is to blame, rather than the one whose place it took.
  std::vector<Event> arrivals = phase.arrivals;
  arrivals.push_back(arrival);
  std::set<unsigned> seen;
  for (const Event& each : arrivals) {
    if (seen.insert(each.thread).second) continue;
    if (phase.copied_bytes < phase.announced_bytes) {
      report_wrong_bytes(barrier, full_phase, phase.copied_bytes, {arrival.in, "arrives"});
    }
    report_second_arrival(barrier, full_phase, each);
  }
  fault("too many arrivals",
        text("%s arrives at %s, whose phase %d has had the %d arrival%s that it takes, and "
             "nothing tells it that this phase has ended",
             who(arrival.thread).c_str(), barrier.name.c_str(), full_phase, phase.expected_arrivals,
             phase.expected_arrivals == 1 ? "" : "s"),
        {arrival.in, "arrives"}, barrier.origin());
}

void report_endless_wait(Thread thread, const Poll& poll) {
  const Mbarrier& barrier = *poll.barrier;
  const Phase& phase = barrier.phases.back();
  std::string lack = text("%d of its %d arrival%s", barrier.missing_arrivals(),
                          phase.expected_arrivals, phase.expected_arrivals == 1 ? "" : "s");
  if (phase.announced_bytes > phase.copied_bytes) {
    lack += text(" and %lld of its %lld bytes", phase.announced_bytes - phase.copied_bytes,
                 phase.announced_bytes);
  }
  report_stuck(barrier.missing_arrivals() ? "endless wait" : "bytes never come",
               text("%s waits for ever for phase %d of %s, which lacks %s", who(thread).c_str(),
                    barrier.phase(), barrier.name.c_str(), lack.c_str()),
               *poll.in, barrier.origin());
}

void report_wrong_bytes(const Mbarrier& barrier, int phase, long long copied_bytes, Witness step) {
  const Phase& counted = barrier.phases[phase];
  const Instruction* arrival = counted.arrivals.empty() ? nullptr : counted.arrivals.back().in;
  const Instruction* other = step.in == arrival ? counted.last_copy.in : arrival;
  fault("wrong bytes",
        text("In %s, phase %d of %s is told to expect %lld bytes, and its copies bring %lld",
             block_name(barrier.owner->first_thread).c_str(), phase, barrier.name.c_str(),
             counted.announced_bytes, copied_bytes),
        {other, other == arrival ? "arrives" : "copy"}, step, barrier.origin());
}

}  // namespace sim
