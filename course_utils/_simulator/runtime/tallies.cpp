// What each request costs, added up for each site and handed to Python as lines of JSON.
#include <algorithm>
#include <map>
#include <vector>

#include "counters.h"
#include "fault.h"

namespace sim {
namespace {

constexpr size_t kSectorBytes = 32, kBanks = 32, kBankBytes = 4;
constexpr size_t kFirstSamples = 16;

// Sectors for global memory, and for shared memory passes through the banks.
struct Cost {
  uint64_t actual, ideal;
};

struct Sample {
  Request request;
  Cost cost;
};

struct Tally {
  uint64_t requests, bytes;
  Cost cost;
  std::vector<Sample> samples;  // the first few, and then the most wasteful if it is worse
  uint64_t most_waste;
};

std::map<unsigned, Tally> tallies;  // by site
std::map<uintptr_t, uint64_t> barriers;
std::string report;

// Sorted, and each once.
size_t distinct_addresses(const Request& request, unsigned lanes, uintptr_t begin, size_t* found) {
  size_t count = 0;
  for (int lane = 0; lane < 32; lane++) {
    if (lanes >> lane & 1) found[count++] = begin + request.offsets[lane];
  }
  if (!std::is_sorted(found, found + count)) std::sort(found, found + count);
  return std::unique(found, found + count) - found;
}

Cost global_cost(const Request& request, uintptr_t begin) {
  size_t addresses[32];
  const size_t count = distinct_addresses(request, request.lanes, begin, addresses);
  uint64_t sectors = 1;
  for (size_t i = 1; i < count; i++) {
    sectors += addresses[i] / kSectorBytes != addresses[i - 1] / kSectorBytes;
  }
  return {sectors, (count * request.width + kSectorBytes - 1) / kSectorBytes};
}

// The banks deliver 128 bytes in a pass, so wide accesses go half or a quarter of a warp at a time.
Cost shared_cost(const Request& request) {
  const int lanes_at_once = kBanks * kBankBytes / std::max<size_t>(request.width, kBankBytes);
  Cost cost = {};
  for (int first = 0; first < 32; first += lanes_at_once) {
    size_t addresses[32];
    const unsigned lanes = request.lanes & (~0u >> (32 - lanes_at_once) << first);
    const size_t count = distinct_addresses(request, lanes, 0, addresses);
    uint8_t words_in_bank[kBanks] = {};
    for (size_t i = 0; i < count; i++) {
      const size_t word = addresses[i] / kBankBytes;
      words_in_bank[word % kBanks] += i == 0 || word != addresses[i - 1] / kBankBytes;
    }
    cost.actual += *std::max_element(words_in_bank, words_in_bank + kBanks);
    cost.ideal += count > 0;
  }
  return cost;
}

std::string as_json(const Sample& sample) {
  const Request& request = sample.request;
  std::string offsets;
  for (int lane = 0; lane < 32; lane++) {
    offsets += lane ? "," : "";
    offsets += request.lanes >> lane & 1 ? text("%zu", request.offsets[lane]) : "null";
  }
  return text(R"({"warp": "warp %u of %s", "width": %u, "cost": %zu, "ideal": %zu, "offsets": [)",
              request.first_thread % cluster.threads_per_block / 32,
              block_name(request.first_thread).c_str(), request.width, size_t(sample.cost.actual),
              size_t(sample.cost.ideal)) +
         offsets + "]}";
}

std::string as_json(const Site& site, const Tally& tally) {
  std::string samples;
  for (const Sample& sample : tally.samples)
    samples += (samples.empty() ? "" : ",") + as_json(sample);
  const Array& array = site.array;
  return text(R"({"code": %zu, "array": "%s", "begin": %zu, )"
              R"("element_bytes": %zu, "is_shared": %d, "verb": "%s", "requests": %zu, )"
              R"("cost": %zu, "ideal": %zu, "bytes": %zu, "samples": [)",
              size_t(site.code), array.name.c_str(), size_t(array.begin), array.element_bytes,
              site.space == Space::kShared, verb(site.operation), size_t(tally.requests),
              size_t(tally.cost.actual), size_t(tally.cost.ideal), size_t(tally.bytes)) +
         samples + "]}";
}

}  // namespace

void count_request(const Site& site, const Request& request) {
  const Cost cost =
      site.space == Space::kShared ? shared_cost(request) : global_cost(request, site.array.begin);
  Tally& tally = tallies[site.number];
  tally.requests++;
  tally.bytes += __builtin_popcount(request.lanes) * request.width;
  tally.cost.actual += cost.actual;
  tally.cost.ideal += cost.ideal;

  const uint64_t waste = cost.actual - cost.ideal;
  if (tally.samples.size() < kFirstSamples || waste > tally.most_waste) {
    tally.samples.resize(std::min(tally.samples.size(), kFirstSamples));
    tally.samples.push_back({request, cost});
  }
  tally.most_waste = std::max(tally.most_waste, waste);
}

void count_barrier(uintptr_t code) {
  if (sim_is_counting) barriers[code]++;
}

void finish_counting_launch(const Configuration& configuration) {
  if (!sim_is_counting) return;
  std::string sites, meetings;
  for (const auto& [number, tally] : tallies) {
    sites += (sites.empty() ? "" : ",") + as_json(site_numbered(number), tally);
  }
  for (const auto& [code, count] : barriers) {
    meetings += text("%s[%zu, %zu]", meetings.empty() ? "" : ",", size_t(code), size_t(count));
  }
  report += text(R"({"blocks": %zu, "sites": [)", size_t(volume(configuration.grid))) + sites +
            R"(], "barriers": [)" + meetings + "]}\n";
  tallies.clear();
  barriers.clear();
}

extern "C" __attribute__((visibility("default"))) const char* sim_take_counts() {
  static std::string taken;
  taken = std::move(report);
  report.clear();
  return taken.c_str();
}

}  // namespace sim
