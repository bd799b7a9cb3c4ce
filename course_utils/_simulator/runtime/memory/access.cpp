#include "memory/access.h"

#include <string.h>

#include <unordered_set>

#include "checks/races.h"
#include "checks/signals.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/undefined.h"
#include "machine/work.h"
#include "memory/addresses.h"
#include "memory/unfilled.h"
#include "report/tallies.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

// The words of shared and local memory that hold an undefined value.
ClusterState<std::unordered_set<uintptr_t>> undefined_words;

template <class Visit>
void for_each_word(const char* at, size_t bytes, Visit visit) {
  for (uintptr_t word = uintptr_t(at) / 4; 4 * word < uintptr_t(at) + bytes; word++) visit(word);
}

// The word may have been written since by other means, so it must hold NaN still.
bool holds_undefined(const char* at, size_t bytes) {
  bool is_marked = false;
  for_each_word(at, bytes, [&](uintptr_t word) { is_marked |= undefined_words->contains(word); });
  return is_marked && !memcmp(at, &kUndefined, std::min(bytes, sizeof kUndefined));
}

void mark_words(const char* at, size_t bytes) {
  for_each_word(at, bytes, [](uintptr_t word) { undefined_words->insert(word); });
}

// Calls `visit` with the size as a constant, so that each copy is one instruction.
template <class Visit>
void with_size(size_t bytes, Visit visit) {
  switch (bytes) {
    case 4:
      return visit(std::integral_constant<size_t, 4>());
    case 16:
      return visit(std::integral_constant<size_t, 16>());
    case 8:
      return visit(std::integral_constant<size_t, 8>());
    case 2:
      return visit(std::integral_constant<size_t, 2>());
    default:
      return visit(bytes);
  }
}

Lanes local_lanes(const Access& access, Lanes lanes, const Addresses& addresses) {
  if (access.space == Space::kGlobal || access.space == Space::kShared) return 0;
  Lanes local = 0;
  for (int lane = 0; lane < 32; lane++)
    local |= -Lanes(is_local(addresses[lane])) & Step::kBits[lane];
  return access.space == Space::kLocal ? lanes : local & lanes;
}

void receive_signals(const Site& site, const Step& step, Lanes lanes, const Offsets& offsets) {
  while (lanes) {
    const size_t offset = offsets[first_lane(lanes)];
    Lanes same = 0;
    for (; lanes && offsets[first_lane(lanes)] == offset; lanes &= lanes - 1)
      same |= lanes & -lanes;
    receive_signal(site, step, same, offset);
  }
}

__attribute__((cold)) void remark_on_store(const Site& site, Thread thread, size_t offset) {
  if (has_remark()) return;
  remark("unset value",
         text("%s writes to %s a value that comes from a variable that was never set",
              who(thread).c_str(), site.array.element_at(offset).c_str()),
         {site.in});
}

}  // namespace

uint64_t depot_window(const Frame& frame) {
  return LocalAddress{frame.number, frame.routine->depot, 0}.generic() >> 32 << 32;
}

void addresses_of(const Step& step, const Operand& base, int64_t offset, Space space,
                  Addresses& addresses) {
  uint64_t window = space == Space::kShared ? kSharedWindow : 0;
  if (base.width == Width::kWord) {
    if (space == Space::kLocal) window = depot_window(*step.frame);
    const uint32_t* words = step.values<uint32_t>(base);
#pragma omp simd
    for (int lane = 0; lane < 32; lane++) addresses[lane] = window + uint32_t(words[lane] + offset);
  } else {
    const uint64_t* words = step.values<uint64_t>(base);
    const uint64_t kept = window ? UINT32_MAX : UINT64_MAX;
#pragma omp simd
    for (int lane = 0; lane < 32; lane++)
      addresses[lane] = window + ((words[lane] + offset) & kept);
  }
}

Lanes lanes_within(const Site& site, Warp& warp, Lanes lanes, const Addresses& addresses,
                   size_t bytes, Offsets& offsets) {
  const uint64_t begin = site.array.begin, last = site.array.bytes - bytes;
  Lanes within = 0, misaligned = 0;
  if (lanes & (lanes - 1)) {
    for (int lane = 0; lane < 32; lane++) {
      offsets[lane] = addresses[lane] - begin;
      within |= -Lanes(offsets[lane] <= last) & Step::kBits[lane];
      misaligned |= -Lanes((addresses[lane] & (bytes - 1)) != 0) & Step::kBits[lane];
    }
  } else {
    offsets[first_lane(lanes)] = addresses[first_lane(lanes)] - begin;
    within = lanes;
    misaligned = addresses[first_lane(lanes)] & (bytes - 1) ? lanes : 0;
  }
  within &= lanes;
  if (misaligned & within) {
    const int lane = first_lane(misaligned & within);
    report_misaligned({&warp, lane}, site, addresses[lane], bytes);
  }
  steps += count_lanes(within);
  if (is_counting) count_request(site, warp, within, offsets, bytes);
  if (sample) trace_request(site, warp, within, offsets, bytes);
  if (sample) spare_pages(site, within, offsets);
  return within;
}

std::optional<Lanes> load(const Access& access, Step& step, Lanes lanes, const Addresses& addresses,
                          size_t bytes, LaneBytes values) {
  Warp& warp = *step.warp;
  Lanes undefined = 0;
  const bool is_excused = take_excuse(warp, *access.in);
  const Lanes local = local_lanes(access, lanes, addresses);
  if (local && sample) trace_local_request(warp, local, addresses, bytes);
  for (int lane : EachLane{local}) {
    const char* from = local_bytes({&warp, lane}, access.operation, addresses[lane], bytes);
    with_size(bytes, [&](auto size) { memcpy(values[lane], from, size); });
    if (!undefined_words->empty()) undefined |= Lanes(holds_undefined(from, bytes)) << lane;
  }
  const auto load_from = [&](const Site& site, Lanes some, const Offsets& offsets) {
    const char* array = bytes_of_array(site, {&warp, first_lane(some)});
    const Lanes unwritten = site.history ? check_reads(site, warp, some, offsets, bytes) : 0;
    if (is_excused || (unwritten && grid.kernel->is_from_triton)) {
      undefined |= unwritten;
    } else if (unwritten && step.lanes && !may_load_unwritten(*site.in)) {
      park_at_unwritten(step, site, first_lane(unwritten), offsets[first_lane(unwritten)]);
    }
    with_size(bytes, [&](auto size) {
      for (int lane : EachLane{some}) memcpy(values[lane], array + offsets[lane], size);
    });
    if (is_strong(site.operation) && site.in->is_result_used)
      receive_signals(site, step, some, offsets);
    if (site.space != Space::kShared || undefined_words->empty()) return;
    for (int lane : EachLane{some}) {
      undefined |= Lanes(holds_undefined(array + offsets[lane], bytes)) << lane;
    }
  };
  for_each_site(access, warp, lanes & ~local, addresses, bytes, load_from);
  return step.lanes ? std::optional(undefined) : std::nullopt;
}

void store(const Access& access, Step& step, Lanes lanes, const Addresses& addresses, size_t bytes,
           LaneBytes values, Lanes undefined) {
  Warp& warp = *step.warp;
  const Lanes local = local_lanes(access, lanes, addresses);
  if (local && sample) trace_local_request(warp, local, addresses, bytes);
  const Lanes from_unwritten = undefined && has_excused_reads() ? undefined : 0;
  if (local & from_unwritten) report_excused_read();
  for (int lane : EachLane{local}) {
    char* to = local_bytes({&warp, lane}, access.operation, addresses[lane], bytes);
    with_size(bytes, [&](auto size) { memcpy(to, values[lane], size); });
    if (undefined >> lane & 1) mark_words(to, bytes);
  }
  const auto store_to = [&](const Site& site, Lanes some, const Offsets& offsets) {
    char* array = bytes_of_array(site, {&warp, first_lane(some)});
    const bool can_be_unwritten = site.history && site.history->starts_unwritten;
    if (some & from_unwritten && (!can_be_unwritten || is_strong(site.operation)))
      report_excused_read();
    // Until a lane must compare its value with what is there, the checks go ahead of the stores.
    const Lanes doubtful = site.history ? check_plain_writes(site, warp, some, offsets, bytes) : 0;
    with_size(bytes, [&](auto size) {
      for (int lane : EachLane{some & ~doubtful}) memcpy(array + offsets[lane], values[lane], size);
    });
    for (int lane : EachLane{doubtful}) {
      check_access(site, {&warp, lane}, offsets[lane], bytes, values[lane]);
      if (is_strong(site.operation)) {
        withdraw_signals(site, {&warp, lane}, offsets[lane]);
        send_signal(site, {&warp, lane}, offsets[lane], values[lane], bytes);
      } else {
        memcpy(array + offsets[lane], values[lane], bytes);
      }
    }
    for (int lane : EachLane{some & from_unwritten}) {
      leave_unwritten(site, {&warp, lane}, offsets[lane], bytes);
    }
    for (int lane : EachLane{some & undefined}) {
      if (site.space == Space::kShared) mark_words(array + offsets[lane], bytes);
      if (site.space == Space::kGlobal) remark_on_store(site, {&warp, lane}, offsets[lane]);
    }
    warp.last_store_lanes = some | (warp.last_store == site.in ? warp.last_store_lanes : 0);
    warp.last_store = site.in;
  };
  for_each_site(access, warp, lanes & ~local, addresses, bytes, store_to);
}

std::optional<Lanes> load_for_warp(const Instruction& in, Step& step, Lanes lanes, Space space,
                                   const Addresses& addresses, size_t bytes, Vector (&values)[32]) {
  const LaneBytes place = {reinterpret_cast<char*>(values), sizeof(Vector)};
  return load({&in, Operation::kRead, space}, step, lanes, addresses, bytes, place);
}

void store_for_warp(const Instruction& in, Step& step, Lanes lanes, Space space,
                    const Addresses& addresses, size_t bytes, Vector (&values)[32]) {
  const LaneBytes place = {reinterpret_cast<char*>(values), sizeof(Vector)};
  store({&in, Operation::kWrite, space}, step, lanes, addresses, bytes, place);
}

}  // namespace sim
