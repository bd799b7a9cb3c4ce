// Where the lanes of a warp wait for each other. As on a GPU, nobody waits for one that has exited.
#include <string.h>

#include "checks/order.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/services.h"
#include "machine/undefined.h"
#include "machine/work.h"

namespace sim {
namespace {

Lanes mask_of(const Instruction& in, const Step& step, int lane) {
  return step.values<Lanes>(in.operands.back())[lane];
}

Lanes lanes_with_mask(const Instruction& in, const Step& step, Lanes mask) {
  const Lanes* masks = step.values<Lanes>(in.operands.back());
  Lanes same = 0;
  for (int lane = 0; lane < 32; lane++) same |= -Lanes(masks[lane] == mask) & Step::kBits[lane];
  return same & step.lanes;
}

// Of a path, the lanes that wait for an instruction like this one, with this mask.
Lanes lanes_waiting_for(Warp& warp, const Path& path, const Instruction& like, Lanes mask) {
  const bool is_alike = path.at->execute == like.execute && path.at->mode == like.mode;
  if (path.state != State::kAtExchange || !is_alike) return 0;
  return lanes_with_mask(*path.at, step_of(warp, *path.frame, path.lanes), mask);
}

void copy_register(const Step& from, Operand source, const Step& to, Operand target) {
  if (source.width == Width::kPredicate) {
    to.write_predicate(target, from.predicate(source));
  } else if (source.width == Width::kWord) {
    to.write(target, *from.values<uint32_t[32]>(source));
  } else {
    to.write(target, *from.values<uint64_t[32]>(source));
  }
  mark_undefined(to, target, undefined_lanes(from, source));
}

// The lanes may be at different instructions, so their operands are brought into one frame.
void exchange_between_paths(const Instruction& in, Warp& warp, Lanes mask, Execute among) {
  Instruction common = in;
  Frame frame = {running.frame->routine};
  frame.registers.resize(2 * in.operands.size());
  for (uint32_t place = 0; Operand& operand : common.operands) {
    operand = {2 * place++, operand.width, false, operand.is_written};
  }
  std::vector<Path> parts;
  for (Path& path : warp.paths) {
    const Lanes lanes = lanes_waiting_for(warp, path, in, mask);
    if (lanes) parts.push_back({path.frame, path.at, lanes});
    path.lanes &= ~lanes;
  }
  std::erase_if(warp.paths, [](const Path& path) { return !path.lanes; });
  const auto copy_operands = [&](bool are_results) {
    for (const Path& part : parts) {
      const Step own = step_of(warp, *part.frame, part.lanes);
      const Step shared = step_of(warp, frame, part.lanes);
      for (size_t place = 0; place < in.operands.size(); place++) {
        const Operand mine = part.at->operands[place], ours = common.operands[place];
        if (mine.is_written != are_results) continue;
        are_results ? copy_register(shared, ours, own, mine)
                    : copy_register(own, mine, shared, ours);
      }
    }
  };
  copy_operands(false);
  Step step = step_of(warp, frame, mask & warp.live);
  among(common, step);
  copy_operands(true);
  for (const Path& part : parts) warp.paths.push_back({part.frame, part.at + 1, part.lanes});
}

Lanes missing_lanes(Warp& warp, const Instruction& in, Lanes mask) {
  Lanes missing = mask & warp.live;
  for (const Path& path : warp.paths) missing &= ~lanes_waiting_for(warp, path, in, mask);
  return missing;
}

}  // namespace

void exchange(const Instruction& in, Step& step, Execute among) {
  steps += count_lanes(step.lanes);
  for (Lanes left = step.lanes; left;) {
    const Lanes mask = mask_of(in, step, first_lane(left));
    const Lanes here = lanes_with_mask(in, step, mask);
    left &= ~here;
    if (here & ~mask) {
      const int lane = first_lane(here & ~mask);
      fault("shuffle mask", text("%s is lane %d, which its own mask %#x leaves out",
                                 who(step, lane).c_str(), lane, mask));
    }
    if (here == (mask & step.warp->live)) {
      Step members = step;
      members.lanes = here;
      among(in, members);
      continue;
    }
    park(in, step, State::kAtExchange, here);
    if (!missing_lanes(*step.warp, in, mask)) exchange_between_paths(in, *step.warp, mask, among);
  }
}

bool meet_live_lanes(const Instruction& in, Step& step) {
  Warp& warp = *step.warp;
  if (step.lanes == warp.live) return true;
  park(in, step, State::kAtWholeWarp);
  Lanes here = 0;
  for (const Path& path : warp.paths) {
    const bool is_here = path.at == &in && path.frame == step.frame;
    if (is_here && path.state == State::kAtWholeWarp) here |= path.lanes;
  }
  if (here == warp.live) let_retry(warp, State::kAtWholeWarp);
  return false;
}

bool meet_whole_warp(const Instruction& in, Step& step) {
  if (!meet_live_lanes(in, step)) return false;
  steps += 32;
  if (step.lanes == kAllLanes) return true;
  fault("partial warp", text("%s needs its whole warp there, but lane %d takes no part",
                             who(step).c_str(), first_lane(~step.lanes)));
}

void synchronise_warp(Step& step) { synchronise(*step.warp, step.lanes); }

void retry_meetings(Warp& warp) {
  let_retry(warp, State::kAtExchange);
  let_retry(warp, State::kAtWholeWarp);
}

void report_missing_lane(Warp& warp, const Path& waiting) {
  const Instruction& in = *waiting.at;
  const int lane = first_lane(waiting.lanes);
  const bool is_whole = waiting.state == State::kAtWholeWarp;
  const Lanes mask = is_whole ? kAllLanes : mask_of(in, step_of(warp, *waiting.frame, 0), lane);
  Lanes missing = is_whole ? warp.live : missing_lanes(warp, in, mask);
  for (const Path& path : warp.paths) {
    if (is_whole && path.at == &in && path.frame == waiting.frame) missing &= ~path.lanes;
  }
  const Thread absent = {&warp, first_lane(missing)};
  fault(is_whole ? "partial warp" : "skipped shuffle",
        text("%s waits for the lanes of mask %#x, but %s never gets there",
             who({&warp, lane}).c_str(), mask, thread_name(absent.number()).c_str()),
        {&in, "waits"}, {path_of(warp, absent.lane)->at, "missing"});
}

}  // namespace sim
