#include "timing/traffic.h"

#include <math.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "memory/banks.h"
#include "timing/atomics.h"
#include "timing/calibration.h"

namespace sim {
namespace {

struct Visit {
  uintptr_t end;
  double bytes;
  double at;  // how many bytes all launches had touched before this one
};

std::map<uintptr_t, std::map<uintptr_t, Visit>> visits;  // by allocation, and then by beginning
double bytes_so_far;

// What the sampled blocks touch of one array, by loads or by stores.
struct Touches {
  double bytes = 0;  // in a typical block, by whole sectors
  double used = 0;   // of those, by its lanes
  uint64_t lowest = UINT64_MAX, highest = 0;
  std::map<uint64_t, uint64_t> starts;            // each block's first line
  std::unordered_map<uint64_t, size_t> visitors;  // of each line, if it is gathered from
};

// Two for each array: its loads, and then its stores.
std::vector<Touches> touches_of(const Sample& sample, const Dependence& dependence) {
  std::vector<Touches> all(2 * sample.arrays.size());
  std::vector<uint64_t> keys;
  for (const BlockTrace& block : sample.blocks) {
    keys.clear();
    const double weight = sample.weight_of(block);
    const auto add = [&](Line line, bool is_store, unsigned sectors) {
      const uint64_t key = (uint64_t(2 * line.array + is_store) << 41 | line.number) << 4 | sectors;
      if (keys.empty() || keys.back() != key) keys.push_back(key);
    };
    sample.for_each_line(block, [&](const Op& op, const Request& request, Line line) {
      const bool is_store = op.stores();
      all[2 * line.array + is_store].used += weight * request.bytes / request.lines;
      if (!is_store) add(line, false, in_pairs(line.sectors));
      if (is_store || op.kind == Kind::kAtomic) add(line, true, line.sectors);
    });
    std::ranges::sort(keys);
    for (size_t place = 0; place < keys.size();) {
      const uint64_t line = keys[place] >> 4, number = line & ((1ull << 41) - 1);
      unsigned sectors = 0;
      for (; place < keys.size() && keys[place] >> 4 == line; place++) sectors |= keys[place] & 15;
      Touches& touches = all[line >> 41];
      touches.bytes += weight * kSectorBytes * count_lanes(sectors);
      touches.lowest = std::min(touches.lowest, number);
      touches.highest = std::max(touches.highest, number);
      touches.starts.try_emplace(block.number, number);
      if (dependence.gathered.contains(line >> 42)) touches.visitors[number]++;
    }
  }
  return all;
}

// How often the grid goes through the array, at least. Blocks that share a line then lie far apart.
int sweeps_of(const Touches& touches) {
  int sweeps = 1;
  uint64_t last = 0;
  for (const auto& [block, start] : touches.starts) {
    sweeps += start + (touches.highest - touches.lowest) / 8 < std::exchange(last, start);
  }
  return sweeps;
}

// Each block starts near the array's start, because it goes all over. Sorted indices do not.
bool is_scattered(const Touches& touches) {
  const uint64_t middle = (touches.lowest + touches.highest) / 2;
  const auto starts_late = [=](const auto& start) { return start.second > middle; };
  return 4 * std::ranges::count_if(touches.starts, starts_late) <= ssize(touches.starts);
}

void find_popular_lines(const Touches& touches, Stream& stream) {
  stream.first_line = touches.lowest;
  stream.lines = touches.highest - touches.lowest + 1;
  for (const auto& [line, visitors] : touches.visitors) {
    if (2 * visitors > touches.starts.size()) stream.popular.insert(line);
  }
}

// An earlier launch may have carved the allocation otherwise.
double share_left_in_l2(const CarvedArray& array, double footprint) {
  double share = 0;
  for (const auto& [begin, visit] : visits[array.allocation.begin]) {
    const int64_t common =
        std::min(visit.end, array.begin + array.bytes) - std::max(begin, array.begin);
    if (common <= 0) continue;
    const double bytes = visit.bytes * common / (visit.end - begin);
    const double since = (bytes_so_far - visit.at) / measured("l2_effective_bytes");
    share += std::clamp(1.5 - since, 0.0, 1.0) * std::min(bytes / footprint, 1.0);
  }
  return std::min(share, 1.0);
}

}  // namespace

ArrayTraffic traffic_of(const Sample& sample, const Dependence& dependence, uint64_t blocks,
                        uint64_t blocks_at_once) {
  const std::vector<Touches> all = touches_of(sample, dependence);
  const bool has_ends =
      !dependence.takes_ticket && !std::ranges::all_of(sample.blocks, &BlockTrace::is_typical);
  const double l2_bytes = measured("l2_effective_bytes");
  const double waves = ceil(double(blocks) / blocks_at_once);
  ArrayTraffic traffic;
  for (size_t place = 0; place < all.size(); place++) {
    const Touches& touches = all[place];
    const CarvedArray& array = sample.arrays[place / 2];
    const bool is_store = place % 2;
    Stream& stream = (is_store ? traffic.stores : traffic.loads).emplace_back();
    if (touches.bytes == 0) continue;

    const double asked = touches.bytes * blocks;
    // If only some blocks touch a carved array, their share of the sample is too rough to go by.
    const bool is_bounded =
        array.bytes == array.allocation.bytes || touches.starts.size() == sample.blocks.size();
    double extent =
        std::max<double>(is_bounded ? array.bytes : array.allocation.bytes, touches.bytes);
    if (has_ends && is_bounded) {
      extent = std::min(extent, (touches.highest - touches.lowest + 1.0) * kLineBytes);
    }
    stream.is_gathered = dependence.gathered.contains(place / 2);
    stream.footprint = std::min(asked, extent);
    stream.reach = (touches.highest % kLinesOfArray + 1.0) * kLineBytes;
    const bool is_random = stream.is_gathered && is_scattered(touches);
    const bool is_read_too = all[place & ~1].bytes > 0;
    stream.leaves_gaps = is_store && !is_read_too && touches.used * blocks < 0.6 * stream.footprint;
    stream.is_sparse = (stream.leaves_gaps && 3 * stream.footprint < extent) ||
                       (is_random && 3 * touches.used < touches.bytes);
    const bool is_anywhere = is_random && asked > 2 * extent;
    stream.is_common = is_anywhere || (touches.bytes >= stream.footprint / 2 && blocks > 2);
    if (is_anywhere) find_popular_lines(touches, stream);
    stream.own_share = stream.footprint / asked;
    double moved = stream.footprint;
    if (is_random && extent > l2_bytes) {
      // Each half of L2 keeps its own copy of what its SMs read.
      moved = std::max(moved, asked * (1 - l2_bytes / 2 / extent));
    } else if (!is_store && extent > l2_bytes) {
      moved *= std::min({asked / moved, waves, double(sweeps_of(touches))});
    }
    const double absent = is_store ? 1 : 1 - share_left_in_l2(array, stream.footprint);
    stream.dram_share = absent * moved / asked;
    stream.wait_chance = absent * std::max(moved / asked, is_anywhere ? 0 : 1 / waves);
    traffic.footprint += stream.footprint;
    traffic.stored_share += is_store * stream.footprint;
  }
  traffic.stored_share /= std::max(traffic.footprint, 1.0);
  traffic.atomics_ns = queueing_of_atomics(sample, blocks);
  return traffic;
}

void remember_arrays(const Sample& sample, const ArrayTraffic& traffic) {
  for (size_t place = 0; place < sample.arrays.size(); place++) {
    const CarvedArray& array = sample.arrays[place];
    const Stream &loads = traffic.loads[place], &stores = traffic.stores[place];
    const double bytes = std::max(loads.footprint, stores.footprint);
    const size_t reach =
        std::min<size_t>(array.bytes, std::max({bytes, loads.reach, stores.reach}));
    visits[array.allocation.begin][array.begin] = {array.begin + reach, bytes, bytes_so_far};
  }
  bytes_so_far += traffic.footprint;
}

void forget_arrays() { visits.clear(); }

}  // namespace sim
