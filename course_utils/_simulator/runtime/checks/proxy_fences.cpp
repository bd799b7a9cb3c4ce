#include "checks/proxy_fences.h"

#include <algorithm>
#include <map>

#include "code/analysis.h"
#include "machine/numbering.h"
#include "report/fault.h"

namespace sim {
namespace {

struct ProxyFence {
  Time time;
  Clock known;
};

using Fencers = std::pair<unsigned, Lanes>;  // a warp, and which of its lanes

struct ProxyFences {
  std::map<Fencers, std::vector<ProxyFence>> in_order;
  Fencers last_publisher;  // which will mostly do again
};

ClusterState<ProxyFences> global_fences, shared_fences;

// Later fences cover all that the same lanes' earlier ones do.
bool has_published(ProxyFences& all, Fencers fencers, Stamp write, Thread reader) {
  const auto found = all.in_order.find(fencers);
  if (found == all.in_order.end()) return false;
  const auto unknown = std::ranges::partition_point(found->second, [&](const ProxyFence& fence) {
    return lanes_before(reader, fencers.first, fencers.second, fence.time) != 0;
  });
  return unknown != found->second.begin() &&
         lanes_included(unknown[-1].known, write.thread / 32, Lanes(1) << write.thread % 32,
                        write.time);
}

bool is_published(ProxyFences& all, Stamp write, Thread reader) {
  if (has_published(all, all.last_publisher, write, reader)) return true;
  for (const auto& [fencers, fences] : all.in_order) {
    if (!has_published(all, fencers, write, reader)) continue;
    all.last_publisher = fencers;
    return true;
  }
  return false;
}

LaunchState<std::map<const Instruction*, bool>> overtaken;

bool may_be_overtaken(const Instruction& access) {
  const auto [known, is_new] = overtaken->try_emplace(&access);
  if (!is_new) return known->second;
  for (const auto& [function, routine] : grid.kernel->routines) {
    if (&access < routine.code.data() || &access > &routine.code.back()) continue;
    known->second = may_be_overtaken(routine, access);
  }
  return known->second;
}

void check_access_is_over(Stamp access, const Site& target, Thread thread, size_t offset) {
  const Site& site = site_numbered(access.site);
  const Block& block = *thread.warp->block;
  const bool is_before_barrier =
      grid.block_of(access.thread) == block.number && access.time <= block.synchronised;
  if (!comes_after(thread, access.thread, access.time)) return;  // a race, which says more
  if (site.engine != Engine::kThread || is_before_barrier || !may_be_overtaken(*site.in) ||
      is_published(*shared_fences, access, thread)) {
    return;
  }
  fault("overtaken access",
        text("%s %s %s and %s copies over it, with no publish_stores() between them",
             who(access.thread).c_str(), verb(site.operation),
             target.array.element_at(offset).c_str(), thread_name(thread.number()).c_str()),
        {site.in, is_read(site.operation) ? "read" : "write"}, {target.in, "copy"});
}

}  // namespace

void fence_proxy(Warp& warp, Lanes lanes, Space space) {
  const ProxyFence fence = {now, release(warp, lanes)};
  if (space != Space::kShared) global_fences->in_order[{warp.number, lanes}].push_back(fence);
  if (space != Space::kGlobal) shared_fences->in_order[{warp.number, lanes}].push_back(fence);
}

void check_stores_are_published(const Site& copy, Thread thread, size_t offset, size_t bytes) {
  const History& history = *copy.history;
  ProxyFences& fences = history.is_shared ? *shared_fences : *global_fences;
  const Stamp* write = &history.writes[history.piece_at(*thread.warp->block, offset)];
  Stamp last_seen = {};
  for (size_t at = offset; at < offset + bytes; at += size_t(1) << history.piece_bits, write++) {
    if (!write->site || *write == last_seen || !cluster.has_thread(write->thread)) continue;
    last_seen = *write;
    const Site& writer = site_numbered(write->site);
    if (writer.engine == Engine::kBulkCopy || is_published(fences, *write, thread)) continue;
    fault(history.is_shared ? "unpublished source" : "unpublished global store",
          text("%s writes %s and %s of %s copies %s, with no %s between them",
               who(write->thread).c_str(), copy.array.element_at(at).c_str(),
               thread_name(thread.number()).c_str(), block_name(thread.number()).c_str(),
               is_read(copy.operation) ? "it" : "over it",
               history.is_shared ? "publish_stores()" : "publish_global_stores()"),
          {writer.in, "write"}, {copy.in, "copy"});
  }
}

void check_accesses_are_over(const Site& target, Thread thread, size_t offset, size_t piece) {
  const History& history = *target.history;
  const Stamp write = history.writes[piece];
  if (history.is_set(write)) check_access_is_over(write, target, thread, offset);
  if (!history.is_set(history.uses[piece])) return;
  for (const Use* use = &history.uses[piece]; use; use = history.older_than(*use, Operations(~0))) {
    if (!may_be_overtaken(*site_numbered(use->site).in)) continue;
    for (int lane : EachLane{use->lanes}) {
      check_access_is_over({use->site, use->time, 32u * use->warp + lane}, target, thread, offset);
    }
  }
}

Time first_fence_after(Stamp write) {
  const unsigned warp = write.thread / 32;
  Time first = kInFlight;
  const auto& all = shared_fences->in_order;
  for (auto each = all.lower_bound({warp, 0}); each != all.end() && each->first.first == warp;
       ++each) {
    if (!(each->first.second >> write.thread % 32 & 1)) continue;
    const auto fence =
        std::ranges::lower_bound(each->second, Time(write.time), {}, &ProxyFence::time);
    if (fence != each->second.end()) first = std::min(first, fence->time);
  }
  return first;
}

}  // namespace sim
