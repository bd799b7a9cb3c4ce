#include "checks/proxy_fences.h"

#include <algorithm>
#include <map>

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

}  // namespace

void fence_proxy(Warp& warp, Lanes lanes, Space space) {
  const ProxyFence fence = {now, release(warp, lanes)};
  if (space != Space::kShared) global_fences->in_order[{warp.number, lanes}].push_back(fence);
  if (space != Space::kGlobal) shared_fences->in_order[{warp.number, lanes}].push_back(fence);
}

void check_source_is_published(const Site& source, Thread thread, size_t offset, size_t bytes) {
  const History& history = *source.history;
  ProxyFences& fences = history.is_shared ? *shared_fences : *global_fences;
  const Stamp* write = &history.writes[history.piece_at(*thread.warp->block, offset)];
  Stamp last_seen = {};
  for (size_t at = offset; at < offset + bytes; at += size_t(1) << history.piece_bits, write++) {
    if (!write->site || *write == last_seen || !cluster.has_thread(write->thread)) continue;
    last_seen = *write;
    const Site& writer = site_numbered(write->site);
    if (writer.engine == Engine::kBulkCopy || is_published(fences, *write, thread)) continue;
    fault(history.is_shared ? "unpublished source" : "unpublished global store",
          text("%s writes %s and %s of %s copies it, with no %s between them",
               who(write->thread).c_str(), source.array.element_at(at).c_str(),
               thread_name(thread.number()).c_str(), block_name(thread.number()).c_str(),
               history.is_shared ? "publish_stores()" : "publish_global_stores()"),
          {writer.in, "write"}, {source.in, "copy"});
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
