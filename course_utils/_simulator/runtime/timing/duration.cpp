#include "timing/duration.h"

#include <math.h>

#include <algorithm>

#include "machine/card.h"
#include "timing/calibration.h"

namespace sim {
namespace {

constexpr size_t kL1AndSharedBytes = 256 << 10;
constexpr size_t kCarveouts[] = {8, 16, 32, 64, 100, 132, 164, 196, 228};  // KiB
constexpr double kEnoughWaves = 24, kUneven = 1.3;
constexpr unsigned kFewestWarps = 8;

size_t l1_bytes(const Occupancy& occupancy) {
  const size_t needed = occupancy.resident * (occupancy.shared_bytes + kSharedBytesOfDriver);
  const size_t* carveout = std::ranges::lower_bound(kCarveouts, (needed + 1023) / 1024);
  return kL1AndSharedBytes - 1024 * *std::min(carveout, std::end(kCarveouts) - 1);
}

std::vector<const BlockTrace*> typical_blocks(const Sample& sample) {
  std::vector<const BlockTrace*> typical;
  for (const BlockTrace& block : sample.blocks) {
    if (block.is_typical) typical.push_back(&block);
  }
  std::ranges::sort(typical, {}, &BlockTrace::number);
  return typical;
}

double mean_of(const std::vector<const BlockTrace*>& blocks,
               uint64_t (BlockTrace::*measure)() const) {
  double sum = 0;
  for (const BlockTrace* block : blocks) sum += (block->*measure)();
  return sum / blocks.size();
}

// The card slows its clock when the tensor cores draw much power.
double microseconds_of(const Outcome& outcome) {
  const double gigahertz = std::lerp(measured("gigahertz"), measured("tensor_gigahertz"),
                                     std::min(outcome.busy[int(Unit::kTensor)], 1.0));
  return outcome.cycles / gigahertz / 1e3;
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
  const double bias =
      mean_of(typical, &BlockTrace::length) / mean_of(schedule.blocks, &BlockTrace::length);
  duration.microseconds =
      microseconds_of(duration.outcome) * (is_all ? 1 : all_waves / (count / together));
  if (own > 1) duration.microseconds *= bias;
  return duration;
}

}  // namespace

Duration duration_of(const Workload& workload, double effort, Relief relief) {
  const auto& [sample, traffic, occupancy, takes_work_from_counter] = workload;
  const BlockTrace& longest = *std::ranges::max_element(sample.blocks, {}, &BlockTrace::length);
  const double sms = std::min<double>(measured("multiprocessors"), occupancy.blocks);
  Duration duration;
  if (takes_work_from_counter) {  // so the first block to run has done it all
    const double resident = std::min<double>(occupancy.resident, ceil(occupancy.blocks / sms));
    const Schedule schedule = {{&longest}, 1, resident, 1 / sms, l1_bytes(occupancy)};
    duration.outcome = replay(sample, traffic, schedule, relief);
    duration.microseconds = microseconds_of(duration.outcome) / (sms * resident);
    return duration;
  }
  duration = of_busiest_sm(workload, effort, relief);

  const double lead = longest.length() / mean_of(typical_blocks(sample), &BlockTrace::length);
  const double waves = occupancy.blocks / sms / occupancy.resident;
  if (lead > kUneven * std::max(waves, 1.0)) {
    const Schedule alone = {{&longest}, 1, 1, std::min(lead / sms, 1.0), l1_bytes(occupancy)};
    const double microseconds = microseconds_of(replay(sample, traffic, alone, relief));
    duration.unevenness = std::max(microseconds / duration.microseconds, 1.0);
    duration.microseconds *= duration.unevenness;
  }

  const double queued = relief.cause == Cause::kAtomics ? 0 : traffic.hottest_atomic_ns / 1e3;
  if (queued > duration.microseconds) {
    for (double& share : duration.outcome.busy) share *= duration.microseconds / queued;
    duration.outcome.busy[int(Unit::kAtomics)] = 1;
    duration.microseconds = queued;
  }
  return duration;
}

}  // namespace sim
