// The way from one SM through L1 and L2 to main memory, for a replay.
#pragma once

#include <map>

#include "timing/cache.h"
#include "timing/calendar.h"
#include "timing/calibration.h"
#include "timing/replay.h"

namespace sim {

// Tells apart the blocks that are played from one trace.
struct Instance {
  unsigned number, repeat;  // how many came before it: in all, and from its trace
};

class MemorySystem {
 public:
  struct Served {
    double accepted;  // when the warp may go on
    double done;      // when a load's data are there
  };

  MemorySystem(const ArrayTraffic& traffic, const Schedule& schedule, Relief relief,
               Blames& blames);

  Served serve(const Op& op, const BlockTrace& block, const Request& request, Instance instance,
               double time);
  double pass_through_l1(double time, double cycles) { return l1_.book(time, cycles); }

  double spill(const Op& op, double time);  // returns when the warp may go on

  double drained() const { return drained_; }  // when the last store has been written
  double dram_bytes() const { return dram_bytes_; }
  void add_busy_cycles(std::array<double, kUnits>& busy) const;

 private:
  // The cycles that a line takes of a unit: by its sectors, but no fewer than some.
  struct Rate {
    double sector, least;
    double of(unsigned sectors) const { return std::max(count_lanes(sectors) * sector, least); }
  };

  // A load waits longer as its unit gets busier, long before it is saturated.
  struct Queue {
    Queue(double at_half, double at_four_fifths);
    RecentLoad load;
    std::array<double, 33> delays;
  };

  struct Visit {
    const Op& op;
    Line line;
    uint64_t key;
    double time;
  };

  Served update_shared(const Op& op, const Request& request, unsigned instance, double time);
  double load_line(const Visit& visit);
  double fetch(const Visit& visit, unsigned sectors, double time);
  double store_line(const Visit& visit);
  double update_line(const Visit& visit);
  double write_back(const Visit& visit, double time);
  Cache::Entry& touch_in_l2(const Visit& visit);
  double cycles_in_l1(const Op& op, const Request& request);
  double delay_in(Queue& queue, double time);
  double random();
  bool relieves(Cause cause, const Op& op) const;
  Blame& blame(Cause cause, const Op& op) { return blames_[op.line][int(cause)]; }

  const ArrayTraffic& traffic_;
  const Relief relief_;
  Blames& blames_;
  const double crowding_;

  const double l1_latency_ = measured("l1_latency"), l2_latency_ = measured("l2_latency");
  const double shared_latency_ = measured("shared_latency");
  const double constant_latency_ = measured("constant_latency");
  const double dram_latency_ = measured("dram_latency");
  // The slowest of n lines takes as long as it does if their latencies have an exponential tail.
  const double dram_tail_ = (measured("dram_latency_of_32_lines") - dram_latency_ - 32) /
                            3.06;  // 32 cycles in L1, and the sum of 1/2 to 1/32
  const double atomic_latency_ = measured("atomic_latency");
  const double line_cycles_ = measured("l1_line_cycles");
  const double atomic_cycles_[2] = {measured("shared_atomic_cycles"),
                                    measured("shared_float_atomic_cycles")};
  const double swap_latency_ = measured("shared_float_atomic_conflict_cycles");
  Rate port_load_, port_store_, l2_load_, l2_store_, l2_atomic_;
  Rate dram_, dram_gather_, dram_scatter_;

  Calendar l1_, port_in_, port_out_, l2_, dram_units_;
  Queue l2_queue_ = {measured("l2_queue_half"), measured("l2_queue_four_fifths")};
  Queue dram_queue_;
  Cache in_l1_, in_own_l2_, in_common_l2_;
  std::map<std::pair<unsigned, int32_t>, double> words_free_;  // when, in each block
  double drained_ = 0, atomic_busy_ = 0, shared_atomic_busy_ = 0, dram_bytes_ = 0;
  uint64_t draws_ = 1;
};

}  // namespace sim
