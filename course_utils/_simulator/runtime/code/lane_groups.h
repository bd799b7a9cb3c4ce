// Groups the lanes that agree on a value, which `value_of(lane)` gives.
#pragma once

#include "code/instruction.h"

namespace sim {

template <class ValueOf>
Lanes lanes_like(int lane, Lanes among, ValueOf value_of) {
  const auto value = value_of(lane);
  Lanes same = 0;
  for (int other : EachLane{among}) same |= Lanes(value_of(other) == value) << other;
  return same;
}

// Calls `visit(lanes, value)` for each group, in the order of their first lanes.
template <class ValueOf, class Visit>
void for_each_group(Lanes lanes, ValueOf value_of, Visit visit) {
  while (lanes) {
    const Lanes same = lanes_like(first_lane(lanes), lanes, value_of);
    lanes &= ~same;
    visit(same, value_of(first_lane(same)));
  }
}

}  // namespace sim
