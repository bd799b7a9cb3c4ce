#include <string.h>

#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/undefined.h"
#include "memory/addresses.h"

namespace sim {
namespace {

// Huge as a float, a pair of halves or an integer. A NaN would be lost in a maximum or a minimum,
// and so would either sign alone.
void fill_with_rubbish(std::vector<char>& local, size_t bytes_per_lane) {
  local.resize(32 * bytes_per_lane + sizeof(uint32_t));
  for (int lane = 0; lane < 32; lane++) {
    const uint32_t word = lane % 2 ? 0xfbfffbff : 0x7bff7bff;
    char* part = &local[lane * bytes_per_lane];
    for (size_t at = 0; at < bytes_per_lane; at += sizeof word)
      memcpy(part + at, &word, sizeof word);
  }
}

}  // namespace

Frame& enter_function(Warp& warp, const Routine& routine, Lanes lanes, Frame* caller,
                      const Instruction* call) {
  unsigned number = caller ? caller->number : 0;
  while (number < warp.frames.size() && warp.frames[number].lanes) number++;
  if (number == kMostFrames) {
    fault("deep calls",
          text("%s is %u calls deep", who({&warp, first_lane(lanes)}).c_str(), caller->depth + 1));
  }
  if (number == warp.frames.size()) warp.frames.emplace_back();
  Frame& frame = warp.frames[number];
  frame.routine = &routine;
  frame.caller = caller;
  frame.call = call;
  frame.number = number;
  frame.depth = caller ? caller->depth + 1 : 0;
  frame.lanes = lanes;
  frame.registers.resize(routine.slots);
  if (routine.local_bytes) fill_with_rubbish(frame.local, routine.local_bytes);
  frame.undefined.clear();
  frame.sums.clear();
  frame.is_watched = false;
  const Step step = step_of(warp, frame, kAllLanes);
  for (const Operand& unset : routine.unset) make_undefined(step, unset, kAllLanes);
  return frame;
}

}  // namespace sim
