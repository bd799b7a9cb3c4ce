// What each request costs, added up for each site and handed to Python as lines of JSON.
#include "report/tallies.h"

#include <algorithm>
#include <map>
#include <utility>

#include "machine/numbering.h"
#include "memory/banks.h"
#include "report/fault.h"
#include "report/json.h"

namespace sim {

bool is_counting;

namespace {

constexpr size_t kFirstSamples = 16;

// Sectors for global memory, and for shared memory passes through the banks.
struct Cost {
  uint64_t actual, ideal;
};

struct Sample {
  unsigned warp;
  Lanes lanes;
  size_t width;
  Offsets offsets;
  Cost cost;
};

struct Tally {
  uint64_t requests, bytes;
  Cost cost;
  std::vector<Sample> samples;  // the first few, and then the most wasteful if it is worse
  uint64_t most_waste;
};

struct Tallies {
  std::map<unsigned, Tally> of_sites;
  std::map<const Instruction*, uint64_t> barriers;
};

LaunchState<Tallies> tallies;
std::string counted_launches;

// Sorted, and each once.
size_t distinct_addresses(const Site& site, Lanes lanes, const Offsets& offsets, size_t* found) {
  size_t count = 0;
  for (int lane : EachLane{lanes}) found[count++] = site.array.begin + offsets[lane];
  if (!std::is_sorted(found, found + count)) std::sort(found, found + count);
  return std::unique(found, found + count) - found;
}

Cost global_cost(const Site& site, Lanes lanes, const Offsets& offsets, size_t width) {
  size_t addresses[32];
  const size_t count = distinct_addresses(site, lanes, offsets, addresses);
  uint64_t sectors = 1;
  for (size_t i = 1; i < count; i++) {
    sectors += addresses[i] / kSectorBytes != addresses[i - 1] / kSectorBytes;
  }
  return {sectors, (count * width + kSectorBytes - 1) / kSectorBytes};
}

Cost shared_cost(const Site& site, Lanes lanes, Offsets offsets, size_t width) {
  for (size_t& offset : offsets) offset += site.array.begin;
  const Passes passes = passes_of(lanes, offsets, width);
  return {passes.actual, passes.ideal};
}

std::string json_sample(const Sample& sample) {
  std::string offsets;
  for (int lane = 0; lane < 32; lane++) {
    append_item(offsets, sample.lanes >> lane & 1 ? text("%zu", sample.offsets[lane]) : "null");
  }
  return text(R"({"warp": "warp %u of %s", "width": %zu, "cost": %zu, "ideal": %zu, "offsets": [)",
              sample.warp % grid.warps_per_block, block_name(32 * sample.warp).c_str(),
              sample.width, size_t(sample.cost.actual), size_t(sample.cost.ideal)) +
         offsets + "]}";
}

std::string json_tally(const Site& site, const Tally& tally) {
  std::string samples;
  for (const Sample& sample : tally.samples) append_item(samples, json_sample(sample));
  const Array& array = site.array;
  return R"({"places": )" + json_places(*site.in) + R"(, "array": )" + json_string(array.name) +
         text(R"(, "begin": %zu, "element_bytes": %zu, "is_shared": %d, "verb": "%s", )"
              R"("requests": %zu, "cost": %zu, "ideal": %zu, "bytes": %zu, "samples": [)",
              size_t(array.begin), std::max<size_t>(array.element_bytes, 1),
              site.space == Space::kShared, verb(site.operation), size_t(tally.requests),
              size_t(tally.cost.actual), size_t(tally.cost.ideal), size_t(tally.bytes)) +
         samples + "]}";
}

}  // namespace

void count_request(const Site& site, const Warp& warp, Lanes lanes, const Offsets& offsets,
                   size_t width) {
  if (site.space != Space::kShared && site.space != Space::kGlobal) return;
  const Cost cost = site.space == Space::kShared ? shared_cost(site, lanes, offsets, width)
                                                 : global_cost(site, lanes, offsets, width);
  Tally& tally = tallies->of_sites[site.number];
  tally.requests++;
  tally.bytes += count_lanes(lanes) * width;
  tally.cost.actual += cost.actual;
  tally.cost.ideal += cost.ideal;

  const uint64_t waste = cost.actual - cost.ideal;
  if (tally.samples.size() < kFirstSamples || waste > tally.most_waste) {
    tally.samples.resize(std::min(tally.samples.size(), kFirstSamples));
    tally.samples.push_back({warp.number, lanes, width, offsets, cost});
  }
  tally.most_waste = std::max(tally.most_waste, waste);
}

void count_barrier(const Instruction& barrier) {
  if (is_counting) tallies->barriers[&barrier]++;
}

void finish_counting_launch() {
  if (!is_counting) return;
  std::string sites, barriers;
  for (const auto& [number, tally] : tallies->of_sites) {
    append_item(sites, json_tally(site_numbered(number), tally));
  }
  for (const auto& [in, count] : tallies->barriers) {
    append_item(barriers,
                R"({"places": )" + json_places(*in) + text(R"(, "requests": %zu})", size_t(count)));
  }
  counted_launches += text(R"({"blocks": %zu, "sites": [)", size_t(grid.blocks.volume())) + sites +
                      R"(], "barriers": [)" + barriers + "]}\n";
}

SIM_EXPORT void sim_set_counting(bool counts) { is_counting = counts; }

SIM_EXPORT const char* sim_take_counts() {
  static std::string taken;
  taken = std::exchange(counted_launches, "");
  return taken.c_str();
}

}  // namespace sim
