// The words for a race.
#include "checks/races.h"
#include "checks/signals.h"
#include "machine/numbering.h"
#include "report/fault.h"

namespace sim {
namespace {

bool is_atomic(const Site& site) {
  return is_strong(site.operation) && !site.is_volatile && !is_read(site.operation);
}

const char* label_of(const Site& site) {
  return is_read(site.operation) ? "read" : is_atomic(site) ? "atomic" : "write";
}

const char* kind_of_race(const Site& a, const Site& b, bool is_one_block, bool is_one_warp) {
  if (is_strong(a.operation) && is_strong(b.operation)) {
    if (!is_one_block && std::min(a.scope, b.scope) != Scope::kDevice) return "narrow scope";
    if (is_atomic(a) || is_atomic(b)) return "atomics do not commute";
    if (is_one_warp) return "lockstep";
  }
  const bool both_write =
      !is_read(a.operation) && !is_read(b.operation) && !is_atomic(a) && !is_atomic(b);
  if (!is_one_block) {
    if (b.space == Space::kShared) return "race in a cluster";
    if (both_write) return "blocks write";
    return grid.is_cooperative ? "race in a grid" : "race between blocks";
  }
  for (const Site* site : {&b, &a}) {
    if (is_read(site->operation)) continue;
    if (site->engine == Engine::kBulkCopy) return "race with a bulk copy";
    if (site->engine == Engine::kAsyncCopy) return "race with a copy";
  }
  return both_write ? "threads write" : "race in a block";
}

}  // namespace

void report_race(Stamp earlier, Stamp later, size_t offset) {
  const Site &first = site_numbered(earlier.site), &second = site_numbered(later.site);
  const bool is_one_block = grid.block_of(earlier.thread) == grid.block_of(later.thread);
  std::string other = thread_name(later.thread);
  if (!is_one_block) other += " of " + block_name(later.thread);
  const bool may_lack_fence = !grid.kernel->is_from_triton &&  // whose atomics are fences
                              !(is_strong(first.operation) && is_strong(second.operation)) &&
                              first.engine == Engine::kThread && second.engine == Engine::kThread &&
                              may_have_signalled(earlier.thread, earlier.time, later.thread);
  const char* hint = may_lack_fence ? ". If a lock, a flag or a counter is meant to, it needs a "
                                      "__threadfence() between the first access and its update"
                                    : "";
  fault(kind_of_race(first, second, is_one_block, earlier.thread / 32 == later.thread / 32),
        text("%s %s %s and %s %s it, and nothing says which comes first%s",
             who(earlier.thread).c_str(), verb(first.operation),
             second.array.element_at(offset).c_str(), other.c_str(), verb(second.operation), hint),
        {first.in, label_of(first)}, {second.in, label_of(second)});
}

void report_in_flight(Stamp copy, const Site& site, Thread thread, size_t offset) {
  const std::string copier = copy.thread == thread.number() ? "it" : thread_name(copy.thread);
  fault("in flight",
        text("%s %s %s, where %s has started a copy and not waited for it", who(thread).c_str(),
             verb(site.operation), site.array.element_at(offset).c_str(), copier.c_str()),
        {site_numbered(copy.site).in, "copy"},
        {site.in, is_read(site.operation) ? "read" : "write"});
}

}  // namespace sim
