// What the lanes of a mask do together. The mask is each one's last operand.
#include <algorithm>

#include "arithmetic/one_lane.h"
#include "checks/order.h"
#include "code/lane_groups.h"
#include "instructions/operands.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/undefined.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

template <Execute AMONG>
void among_lanes(const Instruction& in, Step& step) {
  exchange(in, step, AMONG);
}

void write_to_all(const Step& step, const Operand& operand, uint32_t value,
                  bool is_undefined = false) {
  alignas(64) uint32_t values[32];
  std::fill_n(values, 32, value);
  operand.width == Width::kPredicate ? step.write_predicate(operand, value ? kAllLanes : 0)
                                     : step.write(operand, values);
  mark_undefined(step, operand, is_undefined ? kAllLanes : 0);
}

enum Direction { kUp, kDown, kButterfly, kIndexed };

// d, p, value, lane, bounds, mask
template <Direction DIRECTION>
void shuffle(const Instruction& in, Step& step) {
  const uint32_t* values = step.values<uint32_t>(in.operands[2]);
  const int* choices = step.values<int>(in.operands[3]);
  const int* bounds = step.values<int>(in.operands[4]);
  alignas(64) int sources[32];
  alignas(64) uint32_t results[32];
  Lanes in_range = 0;
  for (int lane = 0; lane < 32; lane++) {
    const int choice = choices[lane] & 31, segment = bounds[lane] >> 8 & 31;
    const int limit = (lane & segment) | (bounds[lane] & 31 & ~segment);
    const int source = DIRECTION == kUp          ? lane - choice
                       : DIRECTION == kDown      ? lane + choice
                       : DIRECTION == kButterfly ? lane ^ choice
                                                 : (lane & segment) | (choice & ~segment);
    const bool is_in_range = DIRECTION == kUp ? source >= limit : source <= limit;
    sources[lane] = is_in_range ? source : lane;
    in_range |= -Lanes(is_in_range) & Step::kBits[lane];
  }
  for (int lane = 0; lane < 32; lane++) results[lane] = values[sources[lane]];
  Lanes undefined = 0;
  if (const Lanes unusable = ~step.lanes | undefined_lanes(step, in.operands[2])) {
    for (int lane : EachLane{step.lanes}) {
      if (!(unusable >> sources[lane] & 1)) continue;
      undefined |= Lanes(1) << lane;
      if (step.lanes >> sources[lane] & 1) continue;
      results[lane] = uint32_t(kUndefined);
      if (has_remark()) continue;
      remark("absent lane",
             text("%s shuffles from lane %d, which takes no part, and gets rubbish",
                  who(step, lane).c_str(), sources[lane]),
             {running.in});
    }
  }
  step.write(in.operands[0], results);
  step.write_predicate(in.operands[1], in_range);
  mark_undefined(step, in.operands[0], undefined);
  mark_undefined(step, in.operands[1], 0);
}

// The mode is all, any, uni or ballot.
void vote(const Instruction& in, Step& step) {
  const Lanes ayes = step.predicate(in.operands[1]) & step.lanes;
  const uint32_t results[] = {ayes == step.lanes, ayes != 0, ayes == step.lanes || !ayes, ayes};
  write_to_all(step, in.operands[0], results[in.mode]);
}

Lanes matching_lanes(const Step& step, const Operand& operand, int lane) {
  return lanes_like(lane, step.lanes, [&](int each) { return read_lane(step, operand, each); });
}

// d, p, value, mask
void match_any(const Instruction& in, Step& step) {
  alignas(64) uint32_t results[32];
  for (int lane : EachLane{step.lanes}) results[lane] = matching_lanes(step, in.operands[2], lane);
  if (sample) {
    Lanes firsts = 0;
    for (int lane : EachLane{step.lanes}) firsts |= results[lane] & -results[lane];
    trace_values(*step.warp, count_lanes(firsts));
  }
  step.write(in.operands[0], results);
  mark_undefined(step, in.operands[0], 0);
}

void match_all(const Instruction& in, Step& step) {
  const bool are_same = matching_lanes(step, in.operands[2], first_lane(step.lanes)) == step.lanes;
  write_to_all(step, in.operands[0], are_same ? step.lanes : 0);
  write_to_all(step, in.operands[1], are_same);
}

// The mode is twice the operation, plus whether it is signed.
void reduce(const Instruction& in, Step& step) {
  const auto value = [&](int lane) {
    return extended(read_lane(step, in.operands[1], lane), 32, in.mode & 1);
  };
  Exact all = value(first_lane(step.lanes));
  for (int lane : EachLane{step.lanes & (step.lanes - 1)}) {
    const Exact one = value(lane);
    const Exact results[] = {all + one, std::min(all, one), std::max(all, one),
                             all & one, all | one,          all ^ one};
    all = results[in.mode / 2];
  }
  write_to_all(step, in.operands[0], all, undefined_lanes(step, in.operands[1]) & step.lanes);
}

void elect(const Instruction& in, Step& step) {
  write_to_all(step, in.operands[0], first_lane(step.lanes));
  step.write_predicate(in.operands[1], step.lanes & -step.lanes);
  mark_undefined(step, in.operands[1], 0);
}

// Only this one promises anything about memory.
void synchronise_lanes(const Instruction&, Step& step) { synchronise(*step.warp, step.lanes); }

void read_active_mask(const Instruction& in, Step& step) {
  write_to_all(step, in.operands[0], step.lanes);
}

Execute decode_shuffle(Decoder& decoder) {
  constexpr Execute kShuffles[] = {nullptr, among_lanes<shuffle<kUp>>, among_lanes<shuffle<kDown>>,
                                   among_lanes<shuffle<kButterfly>>,
                                   among_lanes<shuffle<kIndexed>>};
  decoder.take("b32");
  decoder.destination_and_predicate(0, Type::kB32);
  for (size_t operand : {1, 2, 3}) take_scalar(decoder, operand, Type::kB32);
  return kShuffles[1 + decoder.take_one_of({"up", "down", "bfly", "idx"})];
}

Execute decode_vote(Decoder& decoder) {
  const int kind = decoder.take_one_of({"all", "any", "uni", "ballot"});
  decoder.take_type();
  take_scalar(decoder, 0, kind == 3 ? Type::kB32 : Type::kPred, true);
  take_scalar(decoder, 1, Type::kPred);
  decoder.instruction.mode = kind;
  return kind < 0 ? nullptr : among_lanes<vote>;
}

Execute decode_match(Decoder& decoder) {
  const int kind = decoder.take_one_of({"any", "all"});
  decoder.destination_and_predicate(0, Type::kB32);
  decoder.instruction.mode = decoder.take_one_of({"b32", "b64"});
  take_scalar(decoder, 1, decoder.instruction.mode ? Type::kB64 : Type::kB32);
  return kind < 0 ? nullptr : kind ? among_lanes<match_all> : among_lanes<match_any>;
}

Execute decode_reduction(Decoder& decoder) {
  const int operation = decoder.take_one_of({"add", "min", "max", "and", "or", "xor"});
  const int type = decoder.take_one_of({"s32", "u32", "b32"});
  take_scalar(decoder, 0, Type::kB32, true);
  take_scalar(decoder, 1, Type::kB32);
  decoder.instruction.mode = 2 * operation + (type == 0);
  return operation < 0 ? nullptr : among_lanes<reduce>;
}

Execute decode_election(Decoder& decoder) {
  decoder.destination_and_predicate(0, Type::kB32);
  return among_lanes<elect>;
}

Execute decode_warp_barrier(Decoder& decoder) {
  return decoder.take("warp") ? among_lanes<synchronise_lanes> : nullptr;
}

template <Execute (*DECODE)(Decoder&)>
Execute with_mask(Decoder& decoder) {
  const Execute execute = DECODE(decoder);
  if (!decoder.take("sync")) decoder.refuse();
  take_scalar(decoder, decoder.operand_count() - 1, Type::kB32);
  decoder.instruction.role = Role::kEffect;
  decoder.instruction.flow = Flow::kOwn;
  return execute;
}

Execute decode_active_mask(Decoder& decoder) {
  decoder.take("b32");
  take_scalar(decoder, 0, Type::kB32, true);
  decoder.instruction.role = Role::kLoad;
  return read_active_mask;
}

const Family kShuffleFamily = {{"shfl"}, with_mask<decode_shuffle>};
const Family kVotes = {{"vote"}, with_mask<decode_vote>};
const Family kMatches = {{"match"}, with_mask<decode_match>};
const Family kReductions = {{"redux"}, with_mask<decode_reduction>};
const Family kElections = {{"elect"}, with_mask<decode_election>};
const Family kWarpBarriers = {{"bar"}, with_mask<decode_warp_barrier>};
const Family kActiveMasks = {{"activemask"}, decode_active_mask};

}  // namespace
}  // namespace sim
