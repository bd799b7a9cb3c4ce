#include "checks/order.h"

#include <span>

#include "report/fault.h"

namespace sim {

Time now;

namespace {

// What the warp and its block know of themselves, and those lanes' accesses up to that time.
Clock own_clock(const Warp& warp, Lanes lanes, Time time, Time of_warp, Time of_block) {
  Knowledge leaf = {{}, of_block};
  if (lanes || of_warp > of_block) {
    leaf.threads.resize(32 * (warp.rank + 1));
    Time* times = &leaf.threads[32 * warp.rank];
    for (int lane = 0; lane < 32; lane++) times[lane] = lanes >> lane & 1 ? time : of_warp;
  }
  return clock_of_block(warp.block->number, std::move(leaf));
}

Clock fenced_off(const Warp& warp, const View& view, Lanes lanes, int scope) {
  const View::Fence& fence = view.fences[scope];
  if (!fence.time) return fence.known;
  return joined(fence.known, own_clock(warp, lanes & view.lanes, fence.time, 0, 0));
}

// Calls `change` for views that hold exactly those lanes.
template <class Change>
void change_views(Warp& warp, Lanes lanes, Change change) {
  warp.block->has_learned = true;
  for (size_t i = 0, count = warp.views.size(); i < count; i++) {
    if (!(warp.views[i].lanes & lanes)) continue;
    if (const Lanes others = warp.views[i].lanes & warp.live & ~lanes) {
      warp.views.push_back(warp.views[i]);
      warp.views.back().lanes = others;
    }
    warp.views[i].lanes &= lanes;
    change(warp.views[i]);
  }
}

void pool_views(std::span<Warp> warps) {
  if (warps.size() == 1 && warps[0].views.size() == 1 && !warps[0].views[0].fences[0].time) return;
  View all = {};
  for (const Warp& warp : warps) {
    for (const View& view : warp.views) {
      all.learned = joined(all.learned, view.learned);
      for (int scope = 0; scope < kScopes; scope++) {
        Clock& known = all.fences[scope].known;
        known = joined(known, fenced_off(warp, view, kAllLanes, scope));
      }
    }
  }
  for (Warp& warp : warps) {
    all.lanes = warp.live;
    warp.views.assign(1, all);
  }
}

}  // namespace

void tick() {
  if (++now < kInFlight) return;
  fault("work", "Blocks that run at once synchronise more than 16 million times");
}

void begin_order_of_cluster() { now = 1; }

Clock release(const Warp& warp, Lanes lanes) {
  Clock clock = own_clock(warp, lanes, now, warp.synchronised, warp.block->synchronised);
  for (const View& view : warp.views) {
    if (view.lanes & lanes) clock = joined(clock, view.learned);
  }
  tick();
  return clock;
}

void acquire(Warp& warp, Lanes lanes, const Clock& clock) {
  if (!clock) return;
  change_views(warp, lanes, [&](View& view) { view.learned = joined(view.learned, clock); });
}

void Gathering::arrive(const Warp& warp, Lanes lanes) {
  known_ = joined(known_, release(warp, lanes));
  for (int scope = 0; scope < kScopes; scope++) {
    fenced_[scope] = joined(fenced_[scope], fenced_off(warp, lanes, Scope(scope)));
  }
}

// The lanes have all arrived, so it holds whatever they knew.
void Gathering::leave(Warp& warp, Lanes lanes) const {
  for (View& view : warp.views) view.lanes &= ~lanes;
  std::erase_if(warp.views, [](const View& view) { return !view.lanes; });
  warp.views.push_back({lanes, known_, {{fenced_[0]}, {fenced_[1]}, {fenced_[2]}}});
  warp.block->has_learned = true;
}

void synchronise(Block& block) {
  block.synchronised = now;
  tick();
  if (block.has_learned) pool_views(block.warps);
}

void synchronise(Warp& warp, Lanes lanes) {
  if (lanes != warp.live) {
    Gathering gathering;
    gathering.arrive(warp, lanes);
    return gathering.leave(warp, lanes);
  }
  warp.synchronised = now;
  tick();
  pool_views({&warp, 1});
}

void fence(Warp& warp, Lanes lanes, Scope scope) {
  const Clock own = own_clock(warp, 0, 0, warp.synchronised, warp.block->synchronised);
  change_views(warp, lanes, [&](View& view) {
    std::fill_n(view.fences, int(scope) + 1, View::Fence{joined(view.learned, own), now});
  });
  tick();
}

Clock fenced_off(const Warp& warp, Lanes lanes, Scope scope) {
  Clock clock;
  for (const View& view : warp.views) {
    if (view.lanes & lanes) clock = joined(clock, fenced_off(warp, view, lanes, int(scope)));
  }
  return clock;
}

}  // namespace sim
