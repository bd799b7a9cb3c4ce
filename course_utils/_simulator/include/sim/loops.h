// What the rewriting pass makes of a loop's condition in device code, so that the counters can tell
// which lanes are in the same turn.
#pragma once

#include "runtime.h"

extern "C" __attribute__((visibility("default"))) const bool sim_is_counting;

namespace sim {

// Lives for one turn of the loop, however that turn ends.
class Turn {
 public:
  Turn(int line, bool goes_on) : goes_on_(goes_on) {
    if (sim_is_counting) mark(goes_on ? kLoopEnds + 1 + line % (kLoopMarks / 2) : kLoopEnds);
  }
  ~Turn() {
    if (sim_is_counting && goes_on_) mark(kTurnEnds);
  }
  explicit operator bool() const { return goes_on_; }

 private:
  static char mark(int which) { return sim_loop_marks[which]; }

  bool goes_on_;
};

}  // namespace sim

#define SIM_TURN(...) \
  sim::Turn sim_turn { __LINE__, bool((__VA_ARGS__)) }
