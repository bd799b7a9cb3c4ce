// The words for what goes wrong with an mbarrier.
#include <set>

#include "mbarriers.h"

namespace sim {
namespace {

std::string phase_asked_for(const Mbarrier& barrier, const Wait& wait) {
  const std::string asked = text("phase %d of %s", wait.asked, barrier.name.c_str());
  return wait.asked == wait.meant ? asked
                                  : asked + text(" (phase %d, by its lowest bit)", wait.meant);
}

void report_second_arrival(const Mbarrier& barrier, int phase, Event arrival) {
  const Wait wait = latest_wait_of(cluster.thread(arrival.thread));
  std::string message = text("%s arrives at %s again, and nothing tells it that phase %d has ended",
                             who(arrival.thread).c_str(), barrier.name.c_str(), phase);
  if (wait.is_stale) message += text(". Its last wait, for phase %d, returned at once", wait.asked);
  fault("arrival runs ahead", message, {wait.is_stale ? wait.code : 0, "waits"},
        {arrival.code, "arrives"}, barrier.origin());
}

}  // namespace

void report_overtaken(const Mbarrier& barrier, const Wait& wait, Witness overtaker) {
  fault("wrong phase",
        text("%s waits for %s, but nothing keeps phase %d from ending first. The wait %s if it "
             "comes early, and may hang if it comes late",
             who(wait.thread).c_str(), phase_asked_for(barrier, wait).c_str(), wait.meant + 1,
             wait.is_stale ? "returns at once" : "works"),
        {wait.code, "waits"}, overtaker, barrier.origin());
}

void report_early_arrival(const Mbarrier& barrier, Event arrival) {
  const int full_phase = barrier.phase() - (barrier.missing_arrivals() > 0);
  const Phase& phase = barrier.phases[full_phase];
  // A thread that has come twice is to blame, rather than the one whose place it took.
  std::vector<Event> arrivals = phase.arrivals;
  arrivals.push_back(arrival);
  std::set<unsigned> seen;
  for (const Event& each : arrivals) {
    if (seen.insert(each.thread).second) continue;
    if (phase.copied_bytes < phase.announced_bytes) {
      report_wrong_bytes(barrier, full_phase, phase.copied_bytes, {arrival.code, "arrives"});
    }
    report_second_arrival(barrier, full_phase, each);
  }
  fault("too many arrivals",
        text("%s arrives at %s, whose phase %d has had the %d arrival%s that it takes, and "
             "nothing tells it that this phase has ended",
             who().c_str(), barrier.name.c_str(), full_phase, barrier.arrivals_per_phase,
             barrier.arrivals_per_phase == 1 ? "" : "s"),
        {arrival.code, "arrives"}, barrier.origin());
}

void report_endless_wait(const Mbarrier& barrier) {
  const Phase& phase = barrier.phases.back();
  std::string lack = text("%d of its %d arrival%s", barrier.missing_arrivals(),
                          barrier.arrivals_per_phase, barrier.arrivals_per_phase == 1 ? "" : "s");
  if (phase.announced_bytes > phase.copied_bytes) {
    lack += text(" and %lld of its %lld bytes", phase.announced_bytes - phase.copied_bytes,
                 phase.announced_bytes);
  }
  report_stuck(barrier.missing_arrivals() ? "endless wait" : "bytes never come",
               text("%s waits for ever for %s. The barrier is in phase %d, which lacks %s",
                    who().c_str(), phase_asked_for(barrier, barrier.last_wait_of(*current)).c_str(),
                    barrier.phase(), lack.c_str()),
               barrier.origin());
}

void report_wrong_bytes(const Mbarrier& barrier, int phase, long long copied_bytes, Witness step) {
  const Phase& counted = barrier.phases[phase];
  const uintptr_t arrival = counted.arrivals.empty() ? 0 : counted.arrivals.back().code;
  const uintptr_t other = step.code == arrival ? counted.last_copy.code : arrival;
  fault("wrong bytes",
        text("In %s, phase %d of %s is told to expect %lld bytes, and its copies bring %lld",
             block_name(current->number).c_str(), phase, barrier.name.c_str(),
             counted.announced_bytes, copied_bytes),
        {other, other == arrival ? "arrives" : "copy"}, step, barrier.origin());
}

}  // namespace sim
