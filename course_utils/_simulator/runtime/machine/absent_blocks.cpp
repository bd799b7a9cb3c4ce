#include "machine/absent_blocks.h"

#include <string.h>

#include <map>

#include "tracing/recorder.h"

namespace sim {
namespace {

struct Flag {
  unsigned signals = 0;
  std::map<const Warp*, unsigned> skipped;
};

ClusterState<std::map<uintptr_t, Flag>> flags;

bool skip_waits(bool needs_own_signal) {
  bool has_skipped = false;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) {
      for (Path& path : warp.paths) {
        if (path.state != State::kPolling) continue;
        const Poll& poll = warp.polls[first_lane(path.lanes)];
        if (!poll.site || poll.site->space != Space::kGlobal) continue;
        const Routine& routine = *path.frame->routine;
        const std::optional<uint32_t> exit = routine.waits[poll.in->wait - 1].exit;
        Flag& flag = (*flags)[poll.site->array.begin + poll.offset];
        if (!exit || (needs_own_signal && flag.skipped[&warp] >= flag.signals)) continue;
        flag.skipped[&warp] = flag.signals;
        trace_wait(warp, &flag);
        path = {path.frame, &routine.code[*exit], path.lanes};
        has_skipped = sample->has_skipped_waits = true;
      }
    }
  }
  return has_skipped;
}

}  // namespace

// It is a ticket if one thread takes it before the block has touched anything else.
void take_earlier_tickets(const Step& step, char* counter, size_t bytes) {
  if (sample->is_whole || sample->blocks.empty() || sample->blocks.back().lines.size() != 1) return;
  if (count_lanes(step.lanes) != 1 || step.warp->block->rank != 0) return;
  if (!sample->ticket_counter)
    memcpy(&sample->first_ticket, sample->ticket_counter = counter, bytes);
  const uint64_t ticket = sample->first_ticket + grid.blocks_unnumbered + step.warp->block->number;
  if (counter == sample->ticket_counter) memcpy(counter, &ticket, bytes);
}

void note_own_signal(const Site& site, Thread thread, size_t offset) {
  if (site.space != Space::kGlobal || running.frame->routine->waits.empty()) return;
  Flag& flag = (*flags)[site.array.begin + offset];
  flag.signals++;
  trace_arrival(*thread.warp, &flag, Gate::kGrid);
  trace_opening(&flag);
}

bool skip_waits_for_other_blocks() {
  return sample && !sample->is_whole && (skip_waits(true) || skip_waits(false));
}

}  // namespace sim
