#include "checks/races.h"

#include <string.h>

#include "checks/chunks.h"
#include "checks/deferred_faults.h"
#include "checks/mbarriers.h"

namespace sim {
namespace {

using enum Operation;

template <class... Each>
constexpr Operations set_of(Each... each) {
  return (bit_of(each) | ...);
}

constexpr Operations kPlainReads = set_of(kRead, kBulkRead);
constexpr Operations kArithmetic = set_of(kSum, kMinimum, kMaximum, kBits);
constexpr Operations kStrongWrites = set_of(kStore, kSwap, kTest) | kArithmetic;
constexpr Operations kEverything = Operations(~0);

// The operations that may not be out of order with this one.
constexpr Operations rivals_of(Operation operation) {
  switch (operation) {
    case kRead:
    case kBulkRead:
      // The usual loop around atomicCAS starts from a plain read, and checks what it got.
      return set_of(kWrite, kStore, kSwap) | kArithmetic;
    case kWrite:
      return kEverything;
    case kPeek:
      return set_of(kWrite, kStore);
    case kPoll:
    case kTest:
      return set_of(kWrite);
    case kStore:
      return kPlainReads | set_of(kWrite, kPeek, kStore) | kArithmetic;
    case kSwap:
      return kPlainReads | set_of(kWrite) | kArithmetic;
    default:
      return kPlainReads | set_of(kWrite, kStore, kSwap) | (kArithmetic & ~bit_of(operation));
  }
}

bool overwrites(Operation operation) { return operation == kWrite || operation == kStore; }

bool is_plain_load(const Site& site) {
  return site.operation == kRead && std::string_view(site.in->name).starts_with("ld.");
}

bool is_within(Scope scope, unsigned thread, unsigned other) {
  if (scope == Scope::kDevice || grid.block_of(thread) == grid.block_of(other)) return true;
  return scope == Scope::kCluster && !grid.is_cooperative && cluster.has_thread(other);
}

// For two accesses that are not in order.
bool are_rivals(const Site& mine, unsigned thread, const Site& theirs, unsigned other) {
  if (is_read(mine.operation) && is_read(theirs.operation)) return false;
  if (!is_within(std::min(mine.scope, theirs.scope), thread, other)) return true;
  if (!(rivals_of(mine.operation) & bit_of(theirs.operation))) return false;
  const bool is_peek = mine.operation == kPeek, is_peeked = theirs.operation == kPeek;
  if (!(is_peek || is_peeked) || !is_strong(mine.operation) || !is_strong(theirs.operation))
    return true;
  // A volatile whole number may be a flag for other warps. Anything else relies on luck.
  return mine.is_volatile && theirs.is_volatile &&
         (thread / 32 == other / 32 || (is_peek ? mine : theirs).is_floating);
}

// 0 in the thread's warp, 1 in its block, 2 beyond.
int distance(Thread thread, unsigned other) {
  return (other / 32 != thread.warp->number) + (grid.block_of(other) != thread.warp->block->number);
}

// One thread's access to one piece.
struct Examination {
  const Site& site;
  Thread thread;
  size_t offset;
  bool repeats_value;  // it stores what is there already

  History& history = *site.history;
  bool has_seen_strong_writes = false;
  bool has_seen_repeated_write = false;
  bool is_repeated_write = false;
  bool is_deferred = false;
  std::optional<Stamp> rival;

  // The most distant is reported, so that the barrier which mends the report mends them all.
  void consider(Stamp earlier) {
    const Site& theirs = site_numbered(earlier.site);
    if (has_seen_strong_writes && kStrongWrites & bit_of(theirs.operation)) return;
    if (!are_rivals(site, thread.number(), theirs, earlier.thread)) return;
    const int how_far = distance(thread, earlier.thread);
    // Triton's lanes never part, so a warp's load is over before its next store.
    if (grid.kernel->is_from_triton && how_far == 0 && is_plain_load(theirs)) return;
    // Threads of one block may all store the same value, and any threads may if they are strong.
    if (repeats_value && overwrites(theirs.operation) &&
        (how_far < 2 || (is_strong(site.operation) && is_strong(theirs.operation)))) {
      is_repeated_write = true;
    } else if (!rival || how_far >= distance(thread, rival->thread)) {
      rival = earlier;
    }
  }

  // Any use may excuse an open write, until one has.
  void consider_uses(const Use& newest, Operations rivals, bool is_write_open) {
    Operations among = is_write_open ? kEverything : rivals;
    for (const Use* use = &newest; use; use = history.older_than(*use, among)) {
      const Operation operation = Operation(use->operation);
      const Lanes open = use->lanes & ~lanes_before(thread, use->warp, use->lanes, use->time);
      if (overwrites(operation) && !overwrites(site.operation)) {
        has_seen_repeated_write |= open != use->lanes;
      } else if (open) {
        consider({use->site, use->time, 32u * use->warp + first_lane(open)});
      } else if (operation == kBulkRead && !is_read(site.operation)) {
        const unsigned reader = 32 * use->warp + first_lane(use->lanes);
        check_source_is_free(reader, use->time, site, thread, offset);
      }
      has_seen_strong_writes |= use->observes && open != use->lanes;
      if (has_seen_strong_writes) among = rivals & ~kStrongWrites;
    }
  }

  void examine(Stamp write, const Use& newest) {
    // Only cooperative groups use the driver's shared memory, and they count on lanes keeping step.
    if (history.is_shared && !history.starts_unwritten) return;
    const bool is_in_flight = history.is_set(write) && write.time == kInFlight;
    if (is_in_flight) check_copy_has_landed(write, site, thread, offset);
    const bool is_write_open =
        history.is_set(write) && !is_in_flight && !comes_after(thread, write.thread, write.time);
    if (is_write_open && repeats_value) consider(write);
    if (is_repeated_write) return;
    Operations among = history.has_narrow_scopes ? kEverything : rivals_of(site.operation);
    if (!overwrites(site.operation)) among &= ~set_of(kWrite, kStore);
    const bool is_rival = among & history.operations ||
                          (is_write_open && are_rivals(site, thread.number(),
                                                       site_numbered(write.site), write.thread));
    if (!is_rival) return;
    if (history.is_set(newest)) consider_uses(newest, among, is_write_open);
    if (is_write_open && !has_seen_repeated_write) consider(write);
    if (!rival) return;
    const Stamp mine = {site.number, now, thread.number()};
    // Of Triton's threads that hold copies of an element, the first stores it, and runs first here.
    is_deferred =
        grid.kernel->is_from_triton && is_plain_load(site) && distance(thread, rival->thread) < 2;
    if (!is_deferred) report_race(*rival, mine, offset);
    defer_fault([earlier = *rival, mine, at = offset] { report_race(earlier, mine, at); });
  }

  static void check_copy_has_landed(Stamp copy, const Site& site, Thread thread, size_t offset) {
    if (site_numbered(copy.site).engine != Engine::kBulkCopy) {
      report_in_flight(copy, site, thread, offset);
    }
    const unsigned number = chunk_at(site, *thread.warp, offset).copy;
    if (!has_awaited_copy(thread, number)) report_copy_in_flight(thread, number, site, offset);
  }
};

Use use_by(const Site& site, const Warp& warp, Lanes lanes) {
  const bool observes = is_strong(site.operation) && site.in->is_result_used;
  return {site.number, now, warp.number, unsigned(site.operation), observes, lanes, 0};
}

// What takes no clock to see: the access is of this block, and before its last barrier.
struct BlockPast {
  unsigned first_thread, threads;
  Time synchronised;

  explicit BlockPast(const Block& block)
      : first_thread(block.first_thread),
        threads(32 * grid.warps_per_block),
        synchronised(block.synchronised) {}
  bool has(unsigned thread, Time time) const {
    return thread - first_thread < threads && time <= synchronised;
  }
};

}  // namespace

bool check_access(const Site& site, Thread thread, size_t offset, size_t bytes, const char* value) {
  History& history = *site.history;
  history.narrow_to(size_t(1) << __builtin_ctzll((site.array.begin + offset) | bytes));
  if (!is_read(site.operation) && history.is_shared && !history.chunks->empty()) {
    check_chunk_is_free(site, thread, offset, bytes);
  }
  const size_t size = size_t(1) << history.piece_bits;
  size_t piece = history.piece_at(owner_of(site, *thread.warp), offset);
  bool is_written = !history.starts_unwritten || overwrites(site.operation);
  bool is_deferred = false;
  for (size_t done = 0; done < bytes; done += size, piece++) {
    Stamp& write = history.writes[piece];
    Use& newest = history.uses[piece];
    is_written |= history.is_set(write);
    const bool repeats_value =
        value && !memcmp(value + done, bytes_of_array(site, thread) + offset + done, size);
    Examination examination = {site, thread, offset + done, repeats_value};
    examination.examine(write, newest);
    is_deferred |= examination.is_deferred;
    if (overwrites(site.operation) && !examination.is_repeated_write) {
      write = {site.number, now, thread.number()};
      if (newest.site) history.clear(newest);
    } else {
      history.add(newest, use_by(site, *thread.warp, thread.bit()), thread);
    }
  }
  return is_written && !is_deferred;
}

Lanes check_reads(const Site& site, Warp& warp, Lanes lanes, const Offsets& offsets, size_t bytes) {
  History& history = *site.history;
  history.narrow_to(bytes);
  const bool is_plain = !(history.operations & kStrongWrites) && site.operation == kRead;
  const Block& owner = owner_of(site, warp);
  const BlockPast past(*warp.block);
  const size_t pieces = bytes >> history.piece_bits;
  Stamp cleared = {};  // a write that all the lanes are known to come after
  unsigned cleared_copy = 0;
  const auto is_cleared = [&](Stamp write, Lanes same, size_t offset) {
    if (past.has(write.thread, write.time)) return true;
    const Thread thread = {&warp, first_lane(same)};
    if (write.time != kInFlight) {
      if (write == cleared || (same == thread.bit() && write.thread == thread.number()))
        return true;
      const bool is_common = !(lanes & ~view_of(thread).lanes) &&
                             (write.thread / 32 != warp.number || write.time <= warp.synchronised);
      if (!is_common || !comes_after(thread, write.thread, write.time)) return false;
      cleared = write;
      return true;
    }
    if (site_numbered(write.site).engine != Engine::kBulkCopy) return false;
    const unsigned copy = chunk_at(site, warp, offset).copy;
    if (copy == cleared_copy) return true;
    if (lanes & ~view_of(thread).lanes || !has_awaited_copy(thread, copy)) return false;
    cleared_copy = copy;
    return true;
  };

  Lanes unwritten = 0;
  for (Lanes left = lanes; left;) {
    const Thread thread = {&warp, first_lane(left)};
    const size_t offset = offsets[thread.lane], first = history.piece_at(owner, offset);
    Lanes same = thread.bit();
    for (left &= left - 1; left && offsets[first_lane(left)] == offset; left &= left - 1) {
      same |= left & -left;
    }
    bool is_written = !history.starts_unwritten, is_simple = is_plain;
    for (size_t piece = first; is_simple && piece < first + pieces; piece++) {
      if (!history.is_set(history.writes[piece])) continue;
      is_written = true;
      is_simple = is_cleared(history.writes[piece], same, offset);
    }
    if (!is_simple) {
      for (int lane : EachLane{same}) {
        unwritten |= Lanes(!check_access(site, {&warp, lane}, offset, bytes)) << lane;
      }
      continue;
    }
    if (!is_written) unwritten |= same;
    const Use use = use_by(site, warp, same);
    for (Use* newest = &history.uses[first]; newest < &history.uses[first + pieces]; newest++) {
      if (history.is_set(*newest)) {
        history.add(*newest, use, thread);
      } else {
        *newest = use;
      }
    }
  }
  return unwritten;
}

Lanes check_plain_writes(const Site& site, Warp& warp, Lanes lanes, const Offsets& offsets,
                         size_t bytes) {
  History& history = *site.history;
  history.narrow_to(bytes);
  if (site.operation != kWrite || history.operations & bit_of(kBulkRead)) return lanes;
  const bool has_chunks = history.is_shared && !history.chunks->empty();
  const bool has_uses = history.operations != bit_of(kWrite);
  const Block& owner = owner_of(site, warp);
  const BlockPast past(*warp.block);
  const size_t pieces = bytes >> history.piece_bits;
  for (; lanes; lanes &= lanes - 1) {
    const Thread thread = {&warp, first_lane(lanes)};
    const size_t first = history.piece_at(owner, offsets[thread.lane]);
    for (size_t piece = first; piece < first + pieces; piece++) {
      const Stamp write = history.writes[piece];
      if (history.is_set(write) && !past.has(write.thread, write.time) &&
          (write.time == kInFlight || !comes_after(thread, write.thread, write.time))) {
        return lanes;
      }
      if (!has_uses || !history.is_set(history.uses[piece])) continue;
      for (const Use* use = &history.uses[piece]; use;
           use = history.older_than(*use, kEverything)) {
        if (lanes_before(thread, use->warp, use->lanes, use->time) != use->lanes) return lanes;
      }
    }
    if (has_chunks) check_chunk_is_free(site, thread, offsets[thread.lane], bytes);
    for (size_t piece = first; piece < first + pieces; piece++) {
      history.writes[piece] = {site.number, now, thread.number()};
      if (has_uses && history.uses[piece].site) history.clear(history.uses[piece]);
    }
  }
  return 0;
}

void leave_unwritten(const Site& site, Thread thread, size_t offset, size_t bytes) {
  History& history = *site.history;
  const size_t first = history.piece_at(owner_of(site, *thread.warp), offset);
  for (size_t piece = first; piece < first + (bytes >> history.piece_bits); piece++) {
    history.writes[piece] = {};
    history.add(history.uses[piece], use_by(site, *thread.warp, thread.bit()), thread);
  }
}

void restamp_write(const Site& site, Thread thread, size_t offset, size_t bytes, Time time) {
  History& history = *site.history;
  Stamp* writes = &history.writes[history.piece_at(*thread.warp->block, offset)];
  std::fill_n(writes, bytes >> history.piece_bits, Stamp{site.number, time, thread.number()});
}

}  // namespace sim
