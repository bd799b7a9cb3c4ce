// Calls of device functions that were not inlined. Arguments and results go by local memory.
#include "instructions/calls.h"

#include <string.h>

#include "checks/mbarriers.h"
#include "code/lane_groups.h"
#include "instructions/barriers.h"
#include "instructions/bulk_copies.h"
#include "instructions/operands.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/work.h"
#include "memory/addresses.h"

namespace sim {
namespace {

constexpr unsigned kStepsOfCall = 16;

void copy_locals(Lanes lanes, Frame& from, const std::vector<unsigned>& sources, Frame& to,
                 const std::vector<unsigned>& targets) {
  for (size_t place = 0; place < std::min(sources.size(), targets.size()); place++) {
    const size_t bytes = std::min(from.routine->local_arrays[sources[place]].bytes,
                                  to.routine->local_arrays[targets[place]].bytes);
    for (int lane : EachLane{bytes ? lanes : 0}) {
      memcpy(local_array(to, lane, targets[place]), local_array(from, lane, sources[place]), bytes);
    }
  }
}

void call_with(const Instruction& in, Step& step, Lanes lanes, const Function& callee) {
  const Call& call = step.frame->routine->calls[in.mode];
  steps += kStepsOfCall;
  if (!callee.is_defined || callee.name.starts_with(kLacking)) {
    Step some = step;
    some.lanes = lanes;
    return call_system(callee, call, some);
  }
  const Routine& routine = grid.kernel->routine_of(callee);
  Frame& frame = enter_function(*step.warp, routine, lanes, step.frame, &in);
  copy_locals(lanes, *step.frame, call.arguments, frame, routine.parameters);
  send_lanes(step, lanes, &frame, routine.code.data());
}

void call_by_name(const Instruction& in, Step& step) {
  call_with(in, step, step.lanes, *step.frame->routine->calls[in.mode].callee);
}

void call_by_pointer(const Instruction& in, Step& step) {
  const uint64_t* pointers = step.values<uint64_t>(in.operands[0]);
  const auto pointer_of = [&](int lane) { return pointers[lane]; };
  for_each_group(step.lanes, pointer_of, [&](Lanes lanes, uint64_t pointer) {
    const Function* callee = function_at(grid.kernel->program, pointer);
    if (!callee || callee->is_entry) {
      fault("stray call",
            who(step, first_lane(lanes)) + " calls an address that is no device function's");
    }
    call_with(in, step, lanes, *callee);
  });
}

// Takes the next operand if it is a list.
std::vector<unsigned> take_locals(Decoder& decoder, size_t& operand) {
  std::vector<unsigned> arrays;
  if (operand == decoder.operand_count() || !decoder.is_list(operand)) return arrays;
  for (const Term& part : decoder.take_term(operand++).parts) {
    const unsigned* array =
        part.variable ? decoder.linker().local_array_of(*part.variable) : nullptr;
    if (!array) decoder.refuse();
    arrays.push_back(*array);
  }
  return arrays;
}

Execute decode_call(Decoder& decoder) {
  decoder.take("uni");
  size_t operand = 0;
  Call call = {.results = take_locals(decoder, operand)};
  call.callee = decoder.take_term(operand).function;
  if (!call.callee) take_scalar(decoder, operand, Type::kU64);
  call.arguments = take_locals(decoder, ++operand);
  if (!call.callee) decoder.take_term(operand);  // its prototype
  if (call.callee && call.callee->is_entry) decoder.refuse();
  std::vector<Call>& calls = decoder.linker().routine.calls;
  decoder.instruction.mode = calls.size();
  decoder.instruction.role = Role::kEffect;
  calls.push_back(call);
  return call.callee ? call_by_name : call_by_pointer;
}

const Family kCalls = {{"call"}, decode_call};

}  // namespace

void return_from_function(const Instruction& in, Step& step) {
  Frame& frame = *step.frame;
  if (!frame.caller) return exit_threads(in, step);
  const Call& call = frame.caller->routine->calls[frame.call->mode];
  copy_locals(step.lanes, frame, frame.routine->results, *frame.caller, call.results);
  frame.lanes &= ~step.lanes;
  send_lanes(step, step.lanes, frame.caller, frame.call + 1);
}

void exit_threads(const Instruction&, Step& step) {
  Warp& warp = *step.warp;
  finish_bulk_stores(warp, step.lanes, -1);
  const Lanes lanes = std::exchange(step.lanes, 0);
  for (Frame* frame = step.frame; frame; frame = frame->caller) frame->lanes &= ~lanes;
  warp.live &= ~lanes;
  warp.block->live -= count_lanes(lanes);
  cluster.live -= count_lanes(lanes);
  retry_meetings(warp);
  leave_barriers(warp, lanes);
  if (warp.block->live == 0) check_copies_have_landed(*warp.block);
}

void point_into_frame(const Instruction& in, Step& step) {
  uint64_t addresses[32];
  std::fill_n(addresses, 32,
              LocalAddress{step.frame->number, in.mode, int32_t(in.offset)}.generic());
  step.write(in.operands[0], addresses);
}

}  // namespace sim
