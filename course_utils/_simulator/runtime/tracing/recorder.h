// Makes a trace while the interpreter runs. Races are not looked for meanwhile.
#pragma once

#include "memory/site.h"
#include "tracing/trace.h"

namespace sim {

extern Sample* sample;  // null unless this launch is being estimated

inline bool skips_products() { return sample && !sample->is_whole; }

// The first block of the cluster that runs between these two is traced.
void begin_trace(uint64_t block, bool is_typical);
void end_trace();
void forget_routines();

class PathRecorder {
 public:
  PathRecorder(const Warp& warp, const Routine& routine);

  void record(size_t place, Lanes lanes) {
    if (!trace_ || trace_->length++ >= limit_) return;
    trace_->events.push_back({uint32_t(first_op_ + place), uint32_t(count_lanes(lanes)), 0});
  }

 private:
  WarpTrace* trace_;
  size_t first_op_ = 0, limit_ = 0;
};

// These four belong to the instruction that the warp has last begun.
void trace_request(const Site& site, const Warp& warp, Lanes lanes, const Offsets& offsets,
                   size_t width);
void trace_local_request(const Warp& warp, Lanes lanes, const uint64_t* addresses, size_t width);
void trace_bulk_request(const Site& site, const Warp& warp, size_t offset, size_t bytes);
// A match takes as long as a load of constants from so many addresses.
void trace_values(const Warp& warp, unsigned values);

// `barrier` is any address that tells it from the others. A wait is for its last opening.
void trace_arrival(const Warp& warp, const void* barrier, Gate::Sort sort);
void trace_opening(const void* barrier);
void trace_wait(const Warp& warp, const void* barrier);

}  // namespace sim
