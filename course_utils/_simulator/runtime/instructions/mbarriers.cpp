// The mbarrier instructions. The operands are a result, a number and the barrier's address.
#include "checks/mbarriers.h"

#include "arithmetic/one_lane.h"
#include "code/lane_groups.h"
#include "instructions/operands.h"
#include "machine/services.h"

namespace sim {
namespace {

struct ArrivalMode {
  Space space;
  bool expects, drops;
  uint8_t unused;
};

// Calls `visit(lanes, address, number)` for the lanes that agree on both.
template <class Visit>
void for_each_barrier(const Instruction& in, const Step& step, Visit visit) {
  Addresses addresses;
  addresses_of(step, in.operands[2], in.offset, std::bit_cast<ArrivalMode>(in.mode).space,
               addresses);
  const auto operands_of = [&](int lane) {
    return std::pair(addresses[lane], int(read_lane(step, in.operands[1], lane)));
  };
  for_each_group(step.lanes, operands_of,
                 [&](Lanes lanes, auto both) { visit(lanes, both.first, both.second); });
}

void set_up_barriers(const Instruction& in, Step& step) {
  for_each_barrier(in, step, [&](Lanes lanes, uint64_t address, int arrivals) {
    set_up_barrier(in, {step.warp, first_lane(lanes)}, address, arrivals);
  });
}

void retire_barriers(const Instruction& in, Step& step) {
  for_each_barrier(in, step, [&](Lanes lanes, uint64_t address, int) {
    retire_barrier(in, {step.warp, first_lane(lanes)}, address);
  });
}

// The token that an arrival returns is its phase.
template <bool ARRIVES>
void arrive_or_expect(const Instruction& in, Step& step) {
  const auto mode = std::bit_cast<ArrivalMode>(in.mode);
  for_each_barrier(in, step, [&](Lanes lanes, uint64_t address, int number) {
    Mbarrier& barrier = use_barrier(in, *step.warp, lanes, address);
    for (int lane : EachLane{mode.expects ? lanes : 0})
      expect_bytes(barrier, {step.warp, lane}, number);
    if (!ARRIVES) return;
    const int phase = arrive(in, barrier, *step.warp, lanes, mode.expects ? 1 : number, mode.drops);
    for (int lane : EachLane{lanes}) write_lane(step, in.operands[0], lane, phase);
  });
}

void test_phases(const Instruction& in, Step& step) {
  Warp& warp = *step.warp;
  Lanes ended = 0;
  for_each_barrier(in, step, [&](Lanes lanes, uint64_t address, int parity) {
    Mbarrier& barrier = use_barrier(in, warp, lanes, address);
    ended |= test_phase(in, barrier, warp, lanes, parity);
    if (lanes & ~ended) warp.polls.resize(32);
    for (int lane : EachLane{lanes & ~ended}) warp.polls[lane] = {&in, &barrier};
  });
  step.write_predicate(in.operands[0], ended);
}

Execute decode_mbarrier(Decoder& decoder) {
  enum Verb { kInit, kInvalidate, kArrive, kDrop, kTest, kTry, kExpect };
  int verb =
      decoder.take_one_of({"init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"});
  const ArrivalMode mode = {decoder.take_space(), decoder.take("expect_tx"), verb == kDrop};
  if (verb < 0 && !mode.expects) decoder.refuse();
  if (verb < 0) verb = kExpect;
  decoder.take_one_of({"release", "acquire", "relaxed"});
  take_scope(decoder);
  decoder.take("noComplete");
  decoder.take("b64");

  const bool is_wait = verb == kTest || verb == kTry, has_result = verb >= kArrive && verb <= kTry;
  decoder.add(has_result ? decoder.take_term(0) : Term{Term::kSink},
              is_wait ? Type::kPred : Type::kB64, true);
  const size_t number = has_result + 1;
  if (number < decoder.operand_count()) {
    take_scalar(decoder, number, is_wait && !decoder.take("parity") ? Type::kB64 : Type::kU32);
  } else {
    decoder.add({.bits = 1}, Type::kU32, false);
  }
  if (verb == kTry && decoder.operand_count() > 3) decoder.take_term(3);  // how long to try
  decoder.address(has_result);
  Instruction& in = decoder.instruction;
  if (in.operands.size() != 3) decoder.refuse();
  in.mode = std::bit_cast<uint32_t>(mode);
  in.role = is_wait ? Role::kPoll : Role::kEffect;
  in.flow = Flow::kNone;
  if (is_wait) return test_phases;
  if (verb <= kInvalidate) return verb == kInit ? set_up_barriers : retire_barriers;
  return verb == kExpect ? arrive_or_expect<false> : arrive_or_expect<true>;
}

const Family kMbarriers = {{"mbarrier"}, decode_mbarrier};

}  // namespace
}  // namespace sim
