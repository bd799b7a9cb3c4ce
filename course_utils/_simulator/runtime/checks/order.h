// Which earlier accesses a thread is sure to come after, on a GPU and not just in this schedule.
//
// So that a barrier need not copy a thousand clocks, what a whole warp or block knows of itself is
// kept once, as one time.
#pragma once

#include "machine/threads.h"

namespace sim {

constexpr int kTimeBits = 24;
constexpr Time kInFlight = (1 << kTimeBits) - 1;  // of what nobody comes after yet
extern Time now;
void tick();
void begin_order_of_cluster();

// Something that one thread did.
struct Event {
  unsigned thread;
  Time time;
  const Instruction* in;  // null if there has been none
};

inline const View& view_of(Thread thread) {
  const View* view = thread.warp->views.data();
  while (!(view->lanes & thread.bit())) view++;
  return *view;
}

// Of those lanes of a warp, the ones whose accesses at that time the thread comes after.
inline Lanes lanes_before(Thread thread, unsigned warp, Lanes lanes, Time time) {
  const Warp& mine = *thread.warp;
  const Block& block = *mine.block;
  const bool is_in_block = warp - block.first_thread / 32 < grid.warps_per_block;
  if (is_in_block && time <= block.synchronised) return lanes;
  const Lanes own = warp != mine.number         ? 0
                    : time <= mine.synchronised ? lanes
                                                : lanes & thread.bit();
  if (own == lanes || !block.has_learned) return own;
  return own | lanes_included(view_of(thread).learned, warp, lanes, time);
}

inline bool comes_after(Thread thread, unsigned other, Time time) {
  return lanes_before(thread, other / 32, Lanes(1) << other % 32, time);
}
inline bool comes_after(Thread thread, Event event) {
  return comes_after(thread, event.thread, event.time);
}
// What a warp does as one is known through any of its lanes.
inline bool comes_after_warp(Thread thread, unsigned warp, Time time) {
  return lanes_before(thread, warp, kAllLanes, time);
}

// Any object that threads synchronise through is a clock that they release into and acquire.
Clock release(const Warp& warp, Lanes lanes);
void acquire(Warp& warp, Lanes lanes, const Clock& clock);

// What the threads at a barrier tell each other. A fence before it counts for them all.
class Gathering {
 public:
  void arrive(const Warp& warp, Lanes lanes);
  void leave(Warp& warp, Lanes lanes) const;

 private:
  Clock known_, fenced_[kScopes];
};

void synchronise(Block& block);
void synchronise(Warp& warp, Lanes lanes);

// A later signal passes on what came before the fence, to the threads within both their scopes.
void fence(Warp& warp, Lanes lanes, Scope scope);
Clock fenced_off(const Warp& warp, Lanes lanes, Scope scope);

}  // namespace sim
