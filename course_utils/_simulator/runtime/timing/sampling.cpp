#include "timing/sampling.h"

#include <math.h>

#include <algorithm>
#include <numbers>
#include <numeric>
#include <set>

#include "timing/dependence.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

constexpr size_t kFewestBlocks = 3, kEnoughAlike = 24, kMostBlocks = 256;
// In the units of BlockTrace::size.
constexpr uint64_t kTracingEffort = 400'000, kTracingEffortIfUneven = 3'000'000;
constexpr uint64_t kSearchingEffort = 25'000'000;
constexpr size_t kMostEvents = 2'500'000, kMostEventsLater = 150'000;
constexpr double kAlike = 1.05, kOutlying = 3;

bool are_alike(const std::vector<BlockTrace>& blocks) {
  const auto [least, most] = std::ranges::minmax_element(blocks, {}, &BlockTrace::length);
  return most->length() <= kAlike * least->length();
}

bool has_enough(const Sample& sample, uint64_t spent) {
  const std::vector<BlockTrace>& blocks = sample.blocks;
  if (sample.has_skipped_waits) return true;  // the next would find this one's signals
  if (blocks.empty() || blocks.back().number == 0) return false;  // which may work alone
  if (!are_alike(blocks)) {
    const uint64_t on_first = blocks[0].size() / share_of_effort();
    return spent > kTracingEffortIfUneven + on_first || blocks.size() >= kMostBlocks;
  }
  if (blocks.size() < kFewestBlocks) return spent > 2 * kTracingEffort;
  return spent > kTracingEffort || (blocks.size() >= kEnoughAlike && spent > kTracingEffort / 4) ||
         blocks.size() >= kMostBlocks;
}

BlockSize mean_size(const Sample& sample) {
  double count = 0, length = 0, depth = 0;
  for (size_t place = 0; place < sample.sizes.size(); place++) {
    if (!sample.is_searched && !sample.blocks[place].is_typical) continue;
    count++, length += sample.sizes[place].length, depth += sample.sizes[place].depth;
  }
  return {0, length / count, depth / count};
}

// Work that goes by the data may lie in a few blocks, which a sample would miss.
bool may_hide_long_blocks(const Sample& sample) {
  const BlockTrace& deepest = sample.deepest();
  const Dependence dependence = dependence_of(sample, deepest);
  if (dependence.takes_ticket || dependence.doubt) return false;
  return dependence.loops_by_data || deepest.depth() > kOutlying * mean_size(sample).depth;
}

// Runs as many of the other blocks as it can afford, and keeps the trace of the deepest.
void search(Sample& sample, uint64_t clusters, const std::set<uint64_t>& done, uint64_t& spent,
            const std::function<void(uint64_t, bool)>& trace) {
  sample.is_searched = true;
  const size_t kept = sample.blocks.size();
  uint64_t stride = clusters / std::numbers::phi + 1;
  while (std::gcd(stride, clusters) > 1) stride++;
  for (uint64_t step = 0; step < clusters && spent < kSearchingEffort; step++) {
    if (done.contains(step * stride % clusters)) continue;
    trace(step * stride % clusters, false);
    if (sample.blocks.size() == kept + 1) continue;
    BlockTrace &best = sample.blocks[kept], &last = sample.blocks.back();
    if (last.depth() > best.depth()) std::swap(best, last);
    sample.blocks.pop_back();
  }
}

void take_blocks(Sample& sample, uint64_t blocks, uint64_t together, bool is_one_wave,
                 const std::function<void(uint64_t)>& run) {
  const uint64_t clusters = blocks / together;
  uint64_t spent = 0;
  const auto trace = [&](uint64_t cluster, bool is_typical) {
    begin_trace(cluster * together, is_typical);
    run(cluster * together);
    end_trace();
    const BlockTrace& block = sample.blocks.back();
    sample.sizes.push_back({block.number, double(block.length()), double(block.depth())});
    spent += block.size() * together / share_of_effort();
  };
  if (sample.is_whole) {
    const uint64_t stride = clusters / kEnoughAlike | 1;
    for (uint64_t cluster = 0; cluster < clusters; cluster++) {
      cluster % stride == stride / 2 ? trace(cluster, true) : run(cluster * together);
    }
    return;
  }

  // Steps of the golden ratio spread evenly, however many there are, and keep to no row or column.
  // In a single wave the longest block counts, which tends to be the first.
  std::set<uint64_t> done;
  for (double at = is_one_wave ? 0 : 0.47; done.size() < clusters && !has_enough(sample, spent);
       at = fmod(at + std::numbers::phi, 1)) {
    if (done.insert(at * clusters).second) trace(at * clusters, true);
  }
  if (sample.blocks.size() < kFewestBlocks || sample.has_skipped_waits) return;
  for (const uint64_t end : {uint64_t(0), clusters - 1}) {
    if (done.insert(end).second) trace(end, false);
  }
  if (done.size() < clusters && may_hide_long_blocks(sample)) {
    search(sample, clusters, done, spent, trace);
  }
}

}  // namespace

void run_sample(Sample& sample, const Kernel& kernel, uint64_t blocks, uint64_t together,
                bool is_one_wave, const std::function<void(uint64_t)>& run) {
  // A step's one long kernel may come after many short ones.
  sample.most_events =
      share_of_effort() < 1 && has_been_estimated(kernel, blocks) ? kMostEventsLater : kMostEvents;
  take_blocks(sample, blocks, together, is_one_wave, run);
  sample.mean = mean_size(sample);
  std::vector<double> runs(sample.ops.all.size());
  for (const BlockTrace& block : sample.blocks) {
    for (const WarpTrace& warp : block.warps) {
      for (const TraceEvent& event : warp.events) runs[event.op]++;
    }
  }
  charge_machine_code(sample.ops, runs);
}

}  // namespace sim
