#include "timing/duration.h"

#include <math.h>

#include <algorithm>

#include "machine/card.h"
#include "timing/calibration.h"

namespace sim {
namespace {

constexpr size_t kL1AndSharedBytes = 256 << 10;
constexpr size_t kCarveouts[] = {8, 16, 32, 64, 100, 132, 164, 196, 228};  // KiB
constexpr double kEnoughWaves = 24, kUneven = 1.3, kOneBlockDecides = 2, kRare = 8;
constexpr unsigned kFewestWarps = 8;

size_t l1_bytes(const Occupancy& occupancy) {
  const size_t needed = occupancy.resident * (occupancy.shared_bytes + kSharedBytesOfDriver);
  const size_t* carveout = std::ranges::lower_bound(kCarveouts, (needed + 1023) / 1024);
  return kL1AndSharedBytes - 1024 * *std::min(carveout, std::end(kCarveouts) - 1);
}

// Without any rare long one, which would stand for too many.
std::vector<const BlockTrace*> typical_blocks(const Sample& sample) {
  const double deepest = kRare * sample.mean.depth;
  std::vector<const BlockTrace*> typical;
  for (const BlockTrace& block : sample.blocks) {
    if (block.is_typical) typical.push_back(&block);
  }
  const auto is_rare = [=](const BlockTrace* block) { return block->depth() > deepest; };
  if (!std::ranges::all_of(typical, is_rare)) std::erase_if(typical, is_rare);
  std::ranges::sort(typical, {}, &BlockTrace::number);
  return typical;
}

double mean_of(const std::vector<const BlockTrace*>& blocks,
               uint64_t (BlockTrace::*measure)() const) {
  double sum = 0;
  for (const BlockTrace* block : blocks) sum += (block->*measure)();
  return sum / blocks.size();
}

// A replay fills every gap in a busy unit, and a card does not. These shares of time are lost when
// the unit is saturated. They are fitted to the launches that are not set aside.
constexpr std::pair<Unit, double> kLosses[] = {
    {Unit::kIssue, 0.12}, {Unit::kL1, 0.07}, {Unit::kDram, 0.08}};

// The card slows its clock when the tensor cores draw much power.
double microseconds_of(const Outcome& outcome) {
  double lost = 0;
  for (const auto [unit, loss] : kLosses)
    lost += loss * pow(std::min(outcome.busy[int(unit)], 1.0), 2);
  const double gigahertz = std::lerp(measured("gigahertz"), measured("tensor_gigahertz"),
                                     std::min(outcome.busy[int(Unit::kTensor)], 1.0));
  return (1 + lost) * outcome.cycles / gigahertz / 1e3;
}

// The busiest SM gets blocks from all along the grid.
Duration of_busiest_sm(const Workload& workload, double effort, Relief relief) {
  const auto& [sample, traffic, occupancy, takes_work_from_counter] = workload;
  const std::vector<const BlockTrace*> typical = typical_blocks(sample);
  const double own = ceil(occupancy.blocks / measured("multiprocessors"));
  const double resident = std::min<double>(occupancy.resident, own);
  const double size = mean_of(typical, &BlockTrace::size), warps = typical[0]->warps.size();

  // Long blocks are played fewer at a time, each with less of the SM.
  const double fewest = std::min(resident, ceil(kFewestWarps / warps));
  const double together = std::clamp(floor(2 * effort / size), fewest, resident);
  const double waves = std::clamp(floor(effort / size / together), 1.0, kEnoughWaves);
  const bool is_all = together == resident && own <= (waves + 1) * resident;
  const size_t count = is_all ? own : together * std::min(waves, floor(own / resident));

  Schedule schedule = {
      {}, unsigned(together), resident / together, own / occupancy.blocks, l1_bytes(occupancy)};
  for (size_t each = 0; each < count; each++) {
    schedule.blocks.push_back(typical[(each + 0.5) * typical.size() / count]);
  }
  Duration duration = {0, replay(sample, traffic, schedule, relief), count};

  // A last wave that is not full is shorter only as far as some unit was the limit.
  const double busiest = std::min(std::ranges::max(duration.outcome.busy), 1.0);
  const double all_waves = std::lerp(ceil(own / resident), own / resident, busiest);
  const double bias = sample.mean.length / mean_of(schedule.blocks, &BlockTrace::length);
  duration.microseconds =
      microseconds_of(duration.outcome) * (is_all ? 1 : all_waves / (count / together));
  if (own > 1) duration.microseconds *= bias;
  return duration;
}

void prolong(Duration& duration, double microseconds) {
  for (double& share : duration.outcome.busy) share *= duration.microseconds / microseconds;
  duration.microseconds = microseconds;
}

void wait_for_long_blocks(Duration& duration, const Workload& workload, Relief relief) {
  const auto& [sample, traffic, occupancy, takes_work_from_counter] = workload;
  const BlockTrace& deepest = sample.deepest();
  const BlockSize& mean = sample.mean;
  if (deepest.depth() <= kUneven * mean.depth) return;
  const double sms = std::min<double>(measured("multiprocessors"), occupancy.blocks);
  const double share = std::min(std::max(deepest.length() / mean.length, 1.0) / sms, 1.0);
  const Schedule alone = {{&deepest}, 1, 1, share, l1_bytes(occupancy)};
  Outcome outcome = replay(sample, traffic, alone, relief);
  const double each = microseconds_of(outcome) / deepest.depth(), evenly = duration.microseconds;
  double end = evenly;
  for (const BlockSize& block : sample.sizes) {
    if (block.depth <= kUneven * mean.depth) continue;
    const double ahead = std::max(block.number - sms * occupancy.resident, 0.0);
    end = std::max(end, evenly * ahead / occupancy.blocks + each * block.depth);
  }
  prolong(duration, end);
  duration.unevenness = end / evenly;
  if (duration.unevenness < kOneBlockDecides) return;
  outcome.dram_bytes_per_block = duration.outcome.dram_bytes_per_block;
  duration.outcome = std::move(outcome);
}

}  // namespace

Duration duration_of(const Workload& workload, double effort, Relief relief) {
  const auto& [sample, traffic, occupancy, takes_work_from_counter] = workload;
  const double sms = std::min<double>(measured("multiprocessors"), occupancy.blocks);
  Duration duration;
  if (takes_work_from_counter) {  // so the first block to run has done it all
    const BlockTrace& longest = *std::ranges::max_element(sample.blocks, {}, &BlockTrace::length);
    const double resident = std::min<double>(occupancy.resident, ceil(occupancy.blocks / sms));
    const Schedule schedule = {{&longest}, 1, resident, 1 / sms, l1_bytes(occupancy)};
    duration.outcome = replay(sample, traffic, schedule, relief);
    duration.microseconds = microseconds_of(duration.outcome) / (sms * resident);
    return duration;
  }
  duration = of_busiest_sm(workload, effort, relief);
  wait_for_long_blocks(duration, workload, relief);

  const double queued = relief.cause == Cause::kAtomics ? 0 : traffic.atomics_ns / 1e3;
  // The last wave's atomics come as its blocks end, too late for more than half to be hidden.
  const double waves = ceil(occupancy.blocks / sms / occupancy.resident);
  const auto [shorter, longer] = std::minmax({queued, duration.microseconds});
  prolong(duration, longer + shorter / waves / 2);
  double& atomics = duration.outcome.busy[int(Unit::kAtomics)];
  atomics = std::max(atomics, queued / duration.microseconds);
  return duration;
}

}  // namespace sim
