// fence and membar, and the hints on which no result depends.
#include "checks/order.h"
#include "checks/proxy_fences.h"
#include "instructions/operands.h"
#include "machine/work.h"

namespace sim {
namespace {

void do_nothing(const Instruction&, Step&) {}

void fence_memory(const Instruction& in, Step& step) {
  steps += count_lanes(step.lanes);
  fence(*step.warp, step.lanes, Scope(in.mode));
}

void fence_asynchronous(const Instruction& in, Step& step) {
  steps += count_lanes(step.lanes);
  fence_proxy(*step.warp, step.lanes, Space(in.mode));
}

Execute decode_fence(Decoder& decoder) {
  if (decoder.take("proxy")) {
    decoder.instruction.mode = uint32_t(decoder.take_space());
    return decoder.take("async")   ? fence_asynchronous
           : decoder.take("alias") ? do_nothing
                                   : nullptr;
  }
  decoder.take("mbarrier_init");
  decoder.instruction.mode = uint32_t(take_scope(decoder));
  // A strong read is taken to acquire even without one.
  return decoder.take_one_of({"acquire", "release", "acq_rel", "sc"}) == 0 ? do_nothing
                                                                           : fence_memory;
}

Execute decode_hint(Decoder& decoder) {
  while (decoder.take_starting_with("")) continue;
  for (size_t operand = 0; operand < decoder.operand_count(); operand++) decoder.take_term(operand);
  return do_nothing;
}

Execute decode_policy(Decoder& decoder) {
  take_scalar(decoder, 0, Type::kB64, true);
  return decode_hint(decoder);
}

const Family kFences = {{"fence", "membar"}, decode_fence};
// Launches run one after another, so griddepcontrol has nothing to wait for.
const Family kHints = {
    {"prefetch", "prefetchu", "applypriority", "nanosleep", "pmevent", "griddepcontrol"},
    decode_hint};
const Family kPolicies = {{"createpolicy"}, decode_policy};

}  // namespace
}  // namespace sim
