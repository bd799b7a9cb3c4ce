// How an instruction sends lanes elsewhere, or makes them wait.
#pragma once

#include "machine/threads.h"
#include "report/fault.h"

namespace sim {

// Both take the lanes out of the step.
inline void send_lanes(Step& step, Lanes lanes, Frame* frame, const Instruction* to) {
  if (lanes) step.warp->paths.push_back({frame, to, lanes});
  step.lanes &= ~lanes;
}

inline void park(const Instruction& in, Step& step, State state, Lanes lanes = kAllLanes) {
  lanes &= step.lanes;
  if (lanes) step.warp->paths.push_back({step.frame, &in, lanes, state});
  step.lanes &= ~lanes;
}

// Those that wait in that state go on to the next instruction, or execute theirs again.
inline void let_pass(Warp& warp, State state) {
  for (Path& path : warp.paths) {
    if (path.state == state) path = {path.frame, path.at + 1, path.lanes};
  }
}

inline void let_retry(Warp& warp, State state) {
  for (Path& path : warp.paths) {
    if (path.state == state) path.state = State::kReady;
  }
}

inline Step step_of(Warp& warp, Frame& frame, Lanes lanes) {
  return {{frame.registers.data(), const_cast<Slot*>(frame.routine->constants.data())},
          lanes,
          &warp,
          &frame};
}

inline const Path* path_of(const Warp& warp, int lane) {
  for (const Path& path : warp.paths) {
    if (path.lanes >> lane & 1) return &path;
  }
  return nullptr;
}

// frames.cpp
Frame& enter_function(Warp& warp, const Routine& routine, Lanes lanes, Frame* caller,
                      const Instruction* call);

// interpreter.cpp
bool run_warp(Warp& warp);  // as far as it can go, or for a time slice. False if it could not run.
void yield_warp();  // so that the first warp leads again, and reports name the first threads
void jump(const Instruction& in, Step& step);

// meetings.cpp
bool meet_live_lanes(const Instruction& in, Step& step);  // as meet_whole_warp, but excuses exits
// Runs `among` for each set of lanes that has gathered for the mask in the last operand.
void exchange(const Instruction& in, Step& step, Execute among);
void retry_meetings(Warp& warp);
[[noreturn]] void report_missing_lane(Warp& warp, const Path& waiting);

// deadlock.cpp
[[noreturn]] void report_deadlock();
// An endless wait, with the line of the next likeliest cause.
[[noreturn]] void report_stuck(const char* kind, const std::string& message,
                               const Instruction& wait, Witness origin = {});

}  // namespace sim
