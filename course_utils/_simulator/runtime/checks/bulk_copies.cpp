// cp.async.bulk to shared memory. The bytes move and are counted off at once, but for each thread
// they are in flight until it knows that their phase has ended.
#include <string.h>

#include <algorithm>

#include "checks/chunks.h"
#include "checks/mbarriers.h"
#include "checks/proxy_fences.h"
#include "checks/races.h"
#include "machine/numbering.h"
#include "machine/work.h"
#include "report/tallies.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

struct BulkCopy {
  const Mbarrier* barrier;
  int phase;
  Event start;
};

ClusterState<std::vector<BulkCopy>> bulk_copies;  // numbered from 1

// These would also show as races on the data, but that would not name the cause.
void check_phase_is_ready_for_copy(const Mbarrier& barrier, Thread thread, int bytes,
                                   Witness copy) {
  if (const int phase = barrier.phase(); phases_known(thread, barrier) < phase) {
    report_wrong_bytes(barrier, phase - 1, barrier.phases[phase - 1].copied_bytes + bytes, copy);
  }
  for (const PhaseWait& wait : barrier.passed) {
    if (!wait.is_stale || comes_after_warp(thread, wait.thread / 32, wait.time)) continue;
    report_overtaken(barrier, wait, copy);
  }
}

}  // namespace

const Site& site_of_bulk(const Instruction& in, Thread thread, Operation operation, Space space,
                         uint64_t address, int bytes) {
  if (bytes <= 0 || bytes % kChunkBytes) {
    fault("bulk alignment", text("%s copies %d bytes, which is no positive multiple of 16",
                                 who(thread).c_str(), bytes));
  }
  const Site& site = site_of({&in, operation, space, 0, Engine::kBulkCopy}, thread, address, bytes);
  if (address % kChunkBytes == 0) return site;
  const size_t offset = address - site.array.begin;
  if (space == Space::kShared && offset % kChunkBytes == 0) {
    report_misaligned(thread, site, address, kChunkBytes);
  }
  fault("bulk alignment",
        text("%s copies %s %s on, at an address that is no multiple of 16", who(thread).c_str(),
             is_read(operation) ? "from" : "to", site.array.element_at(offset).c_str()));
}

// As if a warp had moved them, a chunk for each lane.
void count_bulk_access(const Site& site, const Warp& warp, size_t offset, size_t bytes) {
  steps += bytes / kChunkBytes;
  if (sample) trace_bulk_request(site, warp, offset, bytes);
  for (size_t done = 0; is_counting && site.space == Space::kGlobal && done < bytes;) {
    Offsets offsets;
    const int width = std::min<size_t>((bytes - done) / kChunkBytes, 32);
    for (int lane = 0; lane < width; lane++, done += kChunkBytes) offsets[lane] = offset + done;
    count_request(site, warp, kAllLanes >> (32 - width), offsets, kChunkBytes);
  }
}

void copy_to_shared(const Instruction& in, Thread thread, uint64_t to, uint64_t from, int bytes,
                    uint64_t barrier_address) {
  Mbarrier& barrier = use_barrier(in, *thread.warp, thread.bit(), barrier_address);
  const Site& source = site_of_bulk(in, thread, Operation::kBulkRead, Space::kGlobal, from, bytes);
  const Site& target = site_of_bulk(in, thread, Operation::kWrite, Space::kShared, to, bytes);
  check_phase_is_ready_for_copy(barrier, thread, bytes, {&in, "copy"});

  const size_t source_offset = from - source.array.begin, target_offset = to - target.array.begin;
  if (source.history) {
    check_access(source, thread, source_offset, bytes);
    check_stores_are_published(source, thread, source_offset, bytes);
  }
  count_bulk_access(source, *thread.warp, source_offset, bytes);
  bulk_copies->push_back({&barrier, barrier.phase(), {thread.number(), now, &in}});
  if (target.history) write_in_bulk(target, thread, target_offset, bytes, bulk_copies->size());
  memcpy(bytes_of_array(target, thread) + target_offset, reinterpret_cast<const char*>(from),
         bytes);

  trace_arrival(*thread.warp, &barrier, Gate::kMbarrier);
  barrier.phases.back().copied_bytes += bytes;
  barrier.phases.back().last_copy = bulk_copies->back().start;
  // Its own arrival, if it makes one, may have come earlier.
  barrier.released = joined(barrier.released, release(*thread.warp, thread.bit()));
  end_phase_if_complete(barrier, {&in, "copy"});
}

bool has_awaited_copy(Thread thread, unsigned copy_number) {
  const BulkCopy& copy = (*bulk_copies)[copy_number - 1];
  return phases_waited_for(thread, *copy.barrier) > copy.phase;
}

void report_copy_in_flight(Thread thread, unsigned copy_number, const Site& site, size_t offset) {
  const BulkCopy& copy = (*bulk_copies)[copy_number - 1];
  const Mbarrier& barrier = *copy.barrier;
  const PhaseWait wait = barrier.last_wait_of(thread.number());
  std::string message =
      text("%s %s %s, but has not waited for phase %d of %s, which counts the copy to it",
           who(thread).c_str(), verb(site.operation), site.array.element_at(offset).c_str(),
           copy.phase, barrier.name.c_str());
  if (!barrier.phases[copy.phase].announced_bytes) {
    message += ". No bytes have been announced for that phase";
  }
  if (wait.in) message += ". Its last wait was for " + phase_name(barrier, wait.meant);
  fault("bulk copy in flight", message, {copy.start.in, "copy"}, {wait.in, "waits"},
        {site.in, is_read(site.operation) ? "read" : "write"});
}

void check_source_is_free(unsigned reader, Time time, const Site& write, Thread writer,
                          size_t offset) {
  if (!cluster.has_thread(reader)) return;
  // Time ticks with each copy, so it tells them apart.
  const BulkCopy& copy = *std::ranges::partition_point(
      *bulk_copies, [=](const BulkCopy& each) { return each.start.time < time; });
  if (phases_waited_for(writer, *copy.barrier) > copy.phase) return;
  fault("source overwritten",
        text("%s writes %s, and nothing says that the copy of it by %s of %s has finished",
             who(writer).c_str(), write.array.element_at(offset).c_str(),
             thread_name(reader).c_str(), block_name(reader).c_str()),
        {copy.start.in, "copy"}, {write.in, "write"});
}

}  // namespace sim
