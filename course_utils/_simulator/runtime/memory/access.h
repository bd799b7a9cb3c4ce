// A warp's loads and stores, each checked and counted.
#pragma once

#include "machine/services.h"
#include "memory/site.h"
#include "memory/unwritten.h"

namespace sim {

// Where an instruction keeps the bytes of each lane.
struct LaneBytes {
  char* first;
  size_t stride;

  char* operator[](int lane) const { return first + lane * stride; }
};

// Returns the lanes whose value is undefined, or nothing if it has found unwritten memory, and
// parked the step.
std::optional<Lanes> load(const Access& access, Step& step, Lanes lanes, const Addresses& addresses,
                          size_t bytes, LaneBytes values);
void store(const Access& access, Step& step, Lanes lanes, const Addresses& addresses, size_t bytes,
           LaneBytes values, Lanes undefined = 0);

// local.cpp
char* local_bytes(Thread thread, Operation operation, uint64_t generic, size_t bytes);

// Those of `lanes` that go to the site's array. It checks their alignment, and counts the request.
Lanes lanes_within(const Site& site, Warp& warp, Lanes lanes, const Addresses& addresses,
                   size_t bytes, Offsets& offsets);

// Calls `visit(site, lanes, offsets)` for the lanes that go to each array.
template <class Visit>
void for_each_site(const Access& access, Warp& warp, Lanes lanes, const Addresses& addresses,
                   size_t bytes, Visit visit) {
  while (lanes) {
    const int lane = first_lane(lanes);
    const Site& site = site_of(access, {&warp, lane}, addresses[lane], bytes);
    alignas(64) Offsets offsets;
    const Lanes within = lanes_within(site, warp, lanes, addresses, bytes, offsets);
    visit(site, within, offsets);
    lanes &= ~within;
  }
}

// Triton's local addresses have 32 bits, which hold only the offset. These are the other bits.
uint64_t depot_window(const Frame& frame);

}  // namespace sim
