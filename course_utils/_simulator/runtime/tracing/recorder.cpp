#include "tracing/recorder.h"

#include <string.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "memory/addresses.h"
#include "memory/banks.h"
#include "probing/probe.h"
#include "probing/unknown.h"

namespace sim {

Sample* sample;

namespace {

constexpr size_t kMostLines = 6'000'000;  // of a block
constexpr size_t kMostArrays = 1 << 8;
constexpr uint32_t kNoGate = UINT32_MAX;

struct Gates {
  uint32_t filling = kNoGate, opened = kNoGate;
};

BlockTrace* traced;
std::map<const Routine*, size_t> first_ops;
std::unordered_map<const void*, Gates> gates_of_barriers;
std::vector<uint32_t> arrays_of_sites;

WarpTrace* trace_of(const Warp& warp) {
  return traced && warp.block->rank == 0 ? &traced->warps[warp.rank] : nullptr;
}

size_t most_events_of(const WarpTrace& trace) {
  const bool is_cut = trace.length > trace.events.size() || traced->lines.size() > kMostLines;
  return is_cut ? 0 : sample->most_events / traced->warps.size();
}

// Null if the warp is not being traced.
Request* request_of(const Warp& warp) {
  WarpTrace* trace = trace_of(warp);
  if (!trace || trace->length > trace->events.size()) return nullptr;
  TraceEvent& event = trace->events.back();
  const Kind kind = sample->ops.all[event.op].kind;
  if (kind < Kind::kLoad || kind > Kind::kBulkStore) return nullptr;  // a parameter, say
  if (!event.detail) {
    event.detail = traced->requests.size();
    traced->requests.push_back({uint32_t(traced->lines.size())});
  }
  return &traced->requests[event.detail];
}

const Op& last_op_of(const Warp& warp) { return sample->ops.all[trace_of(warp)->events.back().op]; }

CarvedArray carved_at(const Array& allocation, uintptr_t address) {
  uintptr_t begin = allocation.begin, end = begin + allocation.bytes, pointer;
  const std::vector<char>& parameters = grid.kernel->parameters;
  for (size_t at = 0; at + sizeof pointer <= parameters.size(); at += sizeof pointer) {
    memcpy(&pointer, &parameters[at], sizeof pointer);
    pointer -= pointer % kLineBytes;  // so that no line is in two arrays
    if (begin < pointer && pointer < end) (pointer <= address ? begin : end) = pointer;
  }
  return {begin, end - begin, allocation};
}

uint32_t array_of(const Site& site, uintptr_t address) {
  if (site.number >= arrays_of_sites.size()) arrays_of_sites.resize(site.number + 1);
  uint32_t& number = arrays_of_sites[site.number];
  std::vector<CarvedArray>& arrays = sample->arrays;
  if (address - arrays[number].begin < arrays[number].bytes) return number;
  const CarvedArray array = carved_at(site.array, address);
  number = std::ranges::find(arrays, array.begin, &CarvedArray::begin) - arrays.begin();
  if (number == kMostArrays) number--;
  if (number == arrays.size()) arrays.push_back(array);
  return number;
}

Line line_at(uint32_t array, uint64_t address) {
  const uint64_t place = address / kLineBytes - sample->arrays[array].begin / kLineBytes;
  return {array * kLinesOfArray + place % kLinesOfArray, array};
}

void add_lines(Request& request, uint32_t array, uint64_t* addresses, size_t count, size_t width) {
  if (!std::is_sorted(addresses, addresses + count)) std::sort(addresses, addresses + count);
  for (size_t place = 0; place < count;) {
    Line line = line_at(array, addresses[place]);
    const uint64_t end = addresses[place] | (kLineBytes - 1);
    unsigned bytes = 0, same = 0, repeats[4] = {};
    for (; place < count && addresses[place] <= end; place++) {
      same = same && addresses[place] == addresses[place - 1] ? same + 1 : 1;
      bytes += same == 1 ? width : 0;
      const unsigned sector = addresses[place] % kLineBytes / kSectorBytes;
      repeats[sector] = std::max(repeats[sector], same - 1);
      line.sectors |= 1 << sector;
    }
    line.most_repeats = std::ranges::max(repeats);
    line.all_repeats = repeats[0] + repeats[1] + repeats[2] + repeats[3];
    line.is_partial = bytes < count_lanes(line.sectors) * kSectorBytes;
    traced->lines.push_back(line);
    request.lines++;
    request.bytes += bytes;
  }
}

// Lanes that load in pairs are served twice as many at a time.
bool load_in_pairs(const Offsets& offsets) {
  return std::ranges::any_of(std::array{1, 2}, [&](int distance) {
    bool is_so = true;
    for (int lane = 0; lane < 32; lane++) is_so &= offsets[lane] == offsets[lane ^ distance];
    return is_so;
  });
}

Passes passes_of_atomic(Lanes lanes, const Offsets& offsets) {
  uint8_t in_bank[32] = {};
  for (int lane : EachLane{lanes}) in_bank[offsets[lane] / 4 % 32]++;
  return {*std::ranges::max_element(in_bank), 1};
}

void add_event(const Warp& warp, uint32_t op, uint32_t gate) {
  WarpTrace& trace = *trace_of(warp);
  if (trace.length++ == trace.events.size()) trace.events.push_back({op, 0, gate});
}

}  // namespace

uint64_t BlockTrace::length() const {
  uint64_t total = 0;
  for (const WarpTrace& warp : warps) total += warp.length;
  return total;
}

uint64_t BlockTrace::depth() const {
  return std::ranges::max_element(warps, {}, &WarpTrace::length)->length;
}

uint64_t BlockTrace::size() const {
  uint64_t total = 2 * (requests.size() + lines.size());
  for (const WarpTrace& warp : warps) total += warp.events.size();
  return total;
}

const BlockTrace& Sample::deepest() const {
  return *std::ranges::max_element(blocks, {}, &BlockTrace::depth);
}

// One that was cut short stands for its whole length.
double Sample::weight_of(const BlockTrace& block) const {
  double events = 0;
  for (const WarpTrace& warp : block.warps) events += warp.events.size();
  const auto typical = std::ranges::count_if(blocks, &BlockTrace::is_typical);
  return block.is_typical ? block.length() / events / typical : 0;
}

void begin_trace(uint64_t block, bool is_typical) {
  traced = &sample->blocks.emplace_back(BlockTrace{block, is_typical});
  traced->warps.resize(grid.warps_per_block);
  gates_of_barriers.clear();
}

void end_trace() { traced = nullptr; }

void forget_routines() {
  first_ops.clear();
  arrays_of_sites.clear();
}

PathRecorder::PathRecorder(const Warp& warp, const Routine& routine) : trace_(trace_of(warp)) {
  if (!trace_) return;
  const auto [found, is_new] = first_ops.try_emplace(&routine, sample->ops.all.size());
  const std::vector<TraceEvent>& before = trace_->events;
  if (is_new) lower(routine, sample->ops, before.empty() ? kArriveOp : before.back().op);
  first_op_ = found->second;
  limit_ = most_events_of(*trace_);
}

void trace_request(const Site& site, const Warp& warp, Lanes lanes, const Offsets& offsets,
                   size_t width) {
  if (is_probing && lanes) {
    size_t furthest = 0;
    for (int lane : EachLane{lanes}) furthest = std::max(furthest, offsets[lane]);
    return probe_access(site, furthest + width, count_lanes(lanes) * width);
  }
  Request* request = lanes ? request_of(warp) : nullptr;
  if (!request) return;
  const Op& op = last_op_of(warp);
  if (op.is_combined) lanes &= -lanes;
  if (site.space == Space::kGlobal || site.space == Space::kConstant) {
    uint64_t addresses[32];
    size_t count = 0;
    for (int lane : EachLane{lanes}) addresses[count++] = site.array.begin + offsets[lane];
    request->space = site.space;
    if (site.space == Space::kConstant) {  // which serves one address at a time
      std::sort(addresses, addresses + count);
      request->passes = std::unique(addresses, addresses + count) - addresses;
      request->ideal_passes = 1;
      return;
    }
    const uint64_t lowest = *std::min_element(addresses, addresses + count);
    add_lines(*request, array_of(site, lowest), addresses, count, width);
    if (op.kind == Kind::kAsyncCopy) return;  // its passes are those of its shared store
  }
  const size_t first = offsets[first_lane(lanes)];
  if (site.space == Space::kShared && first == offsets[31 - __builtin_clz(lanes)]) {
    request->only_word = ((site.array.begin & kSharedOffset) + first) / 4;
  }
  width = std::max<size_t>(width, op.width);
  const bool is_paired = width > 4 && op.kind == Kind::kLoad && load_in_pairs(offsets);
  const bool goes_by_lanes = op.kind == Kind::kAtomic && !op.counts_lanes;
  const Passes passes = goes_by_lanes ? passes_of_atomic(lanes, offsets)
                                      : passes_of(lanes, offsets, width, is_paired);
  request->passes += passes.actual;
  request->ideal_passes += passes.ideal;
}

// A warp's lanes have their copies of each word side by side, in a line.
void trace_local_request(const Warp& warp, Lanes lanes, const uint64_t* addresses, size_t width) {
  if (is_probing) return follow_local_access();
  Request* request = request_of(warp);
  if (!request) return;
  request->space = Space::kLocal;
  for (size_t word = 0; 4 * word < width; word++) {
    uint64_t places[32];
    size_t count = 0;
    for (int lane : EachLane{lanes}) {
      const LocalAddress address = LocalAddress::of(addresses[lane]);
      const uint64_t row =
          (warp.rank << 4 | address.array % 16) << 18 | (address.offset / 4 + word);
      places[count++] = row * kLineBytes + 4 * lane;
    }
    add_lines(*request, kLocalArray, places, count, 4);
    request->ideal_passes = ++request->passes;
  }
}

void trace_bulk_request(const Site& site, const Warp& warp, size_t offset, size_t bytes) {
  if (is_probing) return probe_access(site, offset + bytes, bytes);
  Request* request = request_of(warp);
  if (!request) return;
  request->space = Space::kGlobal;
  request->bytes += bytes;
  request->ideal_passes = request->passes += (bytes + kLineBytes - 1) / kLineBytes;
  for (uint64_t at = site.array.begin + offset, end = at + bytes; at < end; request->lines++) {
    Line line = line_at(array_of(site, at), at);
    for (const uint64_t last = at | (kLineBytes - 1); at < end && at <= last; at += 16) {
      line.sectors |= 1 << at % kLineBytes / kSectorBytes;
    }
    traced->lines.push_back(line);
  }
}

void trace_values(const Warp& warp, unsigned values) {
  Request* request = request_of(warp);
  if (!request) return;
  request->space = Space::kConstant;
  request->passes = values;
}

void trace_arrival(const Warp& warp, const void* barrier, Gate::Sort sort) {
  if (!trace_of(warp)) return;
  uint32_t& gate = gates_of_barriers[barrier].filling;
  if (gate == kNoGate) {
    gate = traced->gates.size();
    traced->gates.push_back({sort});
  }
  traced->gates[gate].arrivals++;
  add_event(warp, kArriveOp, gate);
}

void trace_opening(const void* barrier) {
  if (!traced) return;
  Gates& gates = gates_of_barriers[barrier];
  gates = {kNoGate, gates.filling};
}

void trace_wait(const Warp& warp, const void* barrier) {
  if (!trace_of(warp)) return;
  const uint32_t gate = gates_of_barriers[barrier].opened;
  if (gate != kNoGate) add_event(warp, kAwaitOp, gate);
}

}  // namespace sim
