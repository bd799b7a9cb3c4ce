// Checks that the copy engine sees the stores to a bulk copy's source. It reads by another path
// than they take, so some thread that comes between the two must call publish_global_stores().
#include <sim/hopper.h>

#include <algorithm>
#include <map>

#include "mbarriers.h"
#include "races.h"

namespace sim {
namespace {

std::map<unsigned, std::vector<Moment>> global_fences;  // by thread, in order
unsigned last_publisher;                                // which will mostly do again

// A thread's later fences cover all that its earlier ones do.
bool has_published(unsigned publisher, Stamp write) {
  const auto found = global_fences.find(publisher);
  if (found == global_fences.end()) return false;
  const std::vector<Moment>& fences = found->second;
  const auto unknown = std::partition_point(fences.begin(), fences.end(), [](const Moment& fence) {
    return comes_after(*current, fence.thread->number, fence.time);
  });
  return unknown != fences.begin() && unknown[-1].comes_after(write.thread, write.time);
}

bool is_published(Stamp write) {
  if (has_published(last_publisher, write) || has_published(write.thread, write)) return true;
  for (const auto& [publisher, fences] : global_fences) {
    if (!has_published(publisher, write)) continue;
    last_publisher = publisher;
    return true;
  }
  return false;
}

}  // namespace

void publish_global_stores() {
  take_step();
  global_fences[current->number].push_back(Moment(*current));
  tick();
}

void check_source_is_published(const Site& source, size_t offset, size_t bytes) {
  const Cell* cell = source.history->cells(0, offset, bytes);
  const size_t piece = size_t(1) << source.history->piece_bits();
  Stamp last_seen = {};
  for (size_t at = offset; at < offset + bytes; at += piece, cell++) {
    const Stamp write = cell->write;
    if (!write.site || write == last_seen || !cluster.has_thread(write.thread)) continue;
    last_seen = write;
    if (is_published(write)) continue;
    fault("unpublished global store",
          text("%s writes %s and %s of %s copies it, with no publish_global_stores() between them",
               who(write.thread).c_str(), source.array.element_at(at).c_str(),
               thread_name(current->number).c_str(), block_name(current->number).c_str()),
          {site_numbered(write.site).code, "write"}, {source.code, "copy"});
  }
}

void forget_global_fences() { global_fences.clear(); }

}  // namespace sim
