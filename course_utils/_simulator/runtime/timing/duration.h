// From replays of a few blocks to the time of the whole grid.
#pragma once

#include "timing/replay.h"

namespace sim {

struct Occupancy {
  uint64_t blocks;
  unsigned resident;    // blocks on an SM
  size_t shared_bytes;  // of a block
};

struct Duration {
  double microseconds;  // without the launch's overhead
  Outcome outcome;      // of the busiest SM
  size_t blocks_played = 1;
  double unevenness = 1;  // by how much the longest block alone makes it longer
};

struct Workload {
  const Sample& sample;
  const ArrayTraffic& traffic;
  Occupancy occupancy;
  bool takes_work_from_counter;
};

// `effort` is how much of the traces it may replay, in the units of BlockTrace::size.
Duration duration_of(const Workload& workload, double effort, Relief relief = {});

}  // namespace sim
