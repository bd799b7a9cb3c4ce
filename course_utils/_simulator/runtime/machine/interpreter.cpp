// Runs a warp. Of its paths, the one that is furthest behind goes first, so that lanes which have
// parted meet again as soon as they can.
#include <algorithm>

#include "checks/deferred_faults.h"
#include "checks/products.h"
#include "machine/paths.h"
#include "machine/undefined.h"
#include "machine/work.h"
#include "memory/unwritten.h"
#include "probing/probe.h"
#include "probing/unknown.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

constexpr uint64_t kStepsPerTimeSlice = 1 << 20;
constexpr uint64_t kStepsBetweenPolls = 1 << 10;  // of a loop that may be waiting, but also works

bool has_yielded;
uint64_t start_of_time_slice, signals_at_start;

bool is_behind(const Path& a, const Path& b) {
  if (a.frame == b.frame) return a.at < b.at;
  return std::pair(a.frame->depth, a.frame->number) > std::pair(b.frame->depth, b.frame->number);
}

// Lanes that may be waiting make way for the warp's others too, which then need not meet them again.
bool must_pause(const Instruction& back_edge, Warp& warp, Path& path) {
  const uint64_t slice = back_edge.wait   ? 0
                         : back_edge.mode ? kStepsBetweenPolls
                                          : kStepsPerTimeSlice;
  if (steps - start_of_time_slice < slice && !is_interrupted) return false;
  if (back_edge.wait) warp.polls.resize(32);
  if (back_edge.mode) path.state = back_edge.wait ? State::kPolling : State::kResting;
  // Triton's warps keep their order between barriers, which races.cpp relies on.
  has_yielded |= !back_edge.mode && (sample || !grid.kernel->is_from_triton);
  return true;
}

__attribute__((noinline)) void watch(const Instruction& in, const Step& step) {
  if (!step.frame->sums.empty()) watch_sums(in, step);
  if (step.frame->undefined.empty()) return;
  stop_if_unwritten_is_used(in, step);
  pass_on_marks(in, step);
}

// Until its lanes part or wait, or reach `meeting`, where others are.
template <bool TRACES>
void run_path(Warp& warp, Path path, const Instruction* meeting) {
  const Frame& frame = *path.frame;
  const Instruction* const code = frame.routine->code.data();
  const Instruction* in = path.at;
  Lanes lanes = path.lanes;
  Step step = step_of(warp, *path.frame, lanes);
  running.frame = &frame;
  std::optional<PathRecorder> recorder;
  if (TRACES) recorder.emplace(warp, *frame.routine);
  std::optional<PathFollower> follower;
  if (TRACES && is_probing) follower.emplace(frame);
  while (in < meeting) {
    const Lanes active = in->is_guarded ? lanes & step.predicate(in->guard) : lanes;
    if (TRACES) recorder->record(in - code, active);
    if (TRACES && follower) follower->follow(in - code, lanes, active);
    if (__builtin_expect(frame.is_watched, false)) {
      step.lanes = active;
      stop_if_deferred_is_used(*in, step, lanes);
    }
    if (!active) {
      in++;
      continue;
    }
    running.in = in;
    if (in->execute == jump && active == lanes) {
      const Instruction* target = code + in->targets[0];
      if (target <= in) {
        steps += in - target + 1;
        if (must_pause(*in, warp, path)) meeting = target;
      }
      in = target;
      continue;
    }
    step.lanes = active;
    if (__builtin_expect(frame.is_watched, false)) watch(*in, step);
    in->execute(*in, step);
    in++;
    if (__builtin_expect(step.lanes != active, false)) {
      lanes &= ~active | step.lanes;
      break;
    }
  }
  if (lanes) warp.paths.push_back({path.frame, in, lanes, path.state, signals_at_start});
  stop_if_endless(32 * warp.number + first_lane(path.lanes));
}

bool run_next_path(Warp& warp) {
  std::vector<Path>& paths = warp.paths;
  const Path* next = nullptr;
  for (const Path& path : paths) {
    if (path.state == State::kReady && (!next || is_behind(path, *next))) next = &path;
  }
  if (!next) return false;
  Path merged = *next;
  const std::vector<Instruction>& code = merged.frame->routine->code;
  const Instruction* meeting = code.data() + code.size();
  std::erase_if(paths, [&](const Path& path) {
    if (path.state != State::kReady || path.frame != merged.frame) return false;
    if (path.at != merged.at) meeting = std::min(meeting, path.at);
    if (path.at == merged.at) merged.lanes |= path.lanes;
    return path.at == merged.at;
  });
  (sample ? run_path<true> : run_path<false>)(warp, merged, meeting);
  return true;
}

}  // namespace

// A back edge has no guard, so run_path takes all of those itself.
void jump(const Instruction& in, Step& step) {
  send_lanes(step, step.lanes, step.frame, &step.frame->routine->code[in.targets[0]]);
}

void yield_warp() { has_yielded = true; }

bool run_warp(Warp& warp) {
  for (Path& path : warp.paths) {
    const bool has_news = path.state == State::kPolling && path.signals != grid.signals_sent;
    if (has_news || path.state == State::kResting) path.state = State::kReady;
  }
  start_of_time_slice = steps;
  signals_at_start = grid.signals_sent;
  has_yielded = false;
  bool ran = false;
  while (!has_yielded && run_next_path(warp)) ran = true;
  return ran;
}

}  // namespace sim
