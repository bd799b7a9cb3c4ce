#include "timing/atomics.h"

#include <math.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "memory/banks.h"
#include "timing/calibration.h"

namespace sim {
namespace {

constexpr size_t kSmallTable = 1 << 17;  // bytes. A larger one is spread evenly over the slices.
constexpr size_t kFewPlaces = 64;

// The time that the mean block takes of each place, where it must take turns with all the others.
class Queues {
 public:
  void add(uint64_t place, const BlockTrace& block, double nanoseconds) {
    Queue& queue = queues_[place];
    queue.nanoseconds += nanoseconds;
    queue.visitors += std::exchange(queue.last, &block) != &block;
  }

  // Sampling alone makes some look longer than the rest, so each is taken less its noise.
  double longest(double blocks_sampled) const {
    double most = 0;
    for (const auto& [place, queue] : queues_) {
      const bool is_private =
          queue.visitors == 1 && (blocks_sampled > 1 || queues_.size() > kFewPlaces);
      const double noise = 3 * sqrt(queue.visitors * (1 - queue.visitors / blocks_sampled));
      if (!is_private) most = std::max(most, queue.nanoseconds * (1 - noise / queue.visitors));
    }
    return most;
  }

 private:
  struct Queue {
    double nanoseconds, visitors;
    const BlockTrace* last;
  };

  std::unordered_map<uint64_t, Queue> queues_;
};

// Each kilobyte lies in two slices, which have two lines each by turns.
uint64_t part_of_slice(Line line) { return line.number & ~0b101ull; }

}  // namespace

double queueing_of_atomics(const Sample& sample, uint64_t blocks) {
  const double of_float = measured("atomic_same_address_ns");
  const double of_packet = measured("atomic_packet_ns");
  const double of_full_sector = measured("atomic_same_line_ns") / 4;
  Queues slices, float_sectors;
  double sampled = 0, in_small_tables = 0;
  for (const BlockTrace& block : sample.blocks) {
    if (!block.is_typical) continue;
    sampled++;
    const double weight = sample.weight_of(block);
    sample.for_each_line(block, [&](const Op& op, const Request&, Line line) {
      if (op.kind != Kind::kAtomic) return;
      const double time = weight * line.packets() * (line.is_partial ? of_packet : of_full_sector);
      slices.add(part_of_slice(line), block, time);
      if (sample.arrays[line.array].bytes <= kSmallTable) in_small_tables += time;
      if (!op.is_floating) return;
      for (int sector : EachLane{Lanes(line.sectors)}) {  // a sum waits for the one before it
        float_sectors.add(4 * line.number + sector, block, weight * line.rounds() * of_float);
      }
    });
  }
  const double at_slices =
      hypot(slices.longest(sampled), in_small_tables / measured("atomic_slices"));
  return blocks * std::max(at_slices, float_sectors.longest(sampled));
}

}  // namespace sim
