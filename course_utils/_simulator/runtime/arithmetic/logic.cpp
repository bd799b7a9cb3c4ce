// Logic on predicates and on bits, and shifts.
#include <algorithm>

#include "arithmetic/modifiers.h"

namespace sim {
namespace {

template <class T>
T bitwise_and(T a, T b) {
  return a & b;
}

template <class T>
T bitwise_or(T a, T b) {
  return a | b;
}

template <class T>
T bitwise_xor(T a, T b) {
  return a ^ b;
}

template <class T>
T bitwise_not(T a) {
  return ~a;
}

template <class T>
T logical_not(T a) {
  return a == 0;
}

template <Lanes (*function)(Lanes, Lanes)>
void combine_predicates(const Instruction& in, Step& step) {
  const Lanes results = function(step.predicate(in.operands[1]), step.predicate(in.operands[2]));
  step.write_predicate(in.operands[0], results);
}

void negate_predicate(const Instruction& in, Step& step) {
  step.write_predicate(in.operands[0], ~step.predicate(in.operands[1]));
}

template <auto on_words, auto on_double_words>
Execute logic_for(Type type) {
  if (type == Type::kPred) return combine_predicates<on_words>;
  return type == Type::kB64 ? lanewise<on_double_words> : lanewise<on_words>;
}

Type take_logical_type(Decoder& decoder) {
  return take_type_among(decoder, {Type::kPred, Type::kB16, Type::kB32, Type::kB64});
}

Execute decode_logic(Decoder& decoder) {
  const Type type = take_logical_type(decoder);
  take_operands(decoder, type, 2);
  if (decoder.opcode() == "xor") {
    return logic_for<bitwise_xor<uint32_t>, bitwise_xor<uint64_t>>(type);
  }
  const bool is_and = decoder.opcode() == "and";
  if (type == Type::kPred) {
    decoder.instruction.flow = is_and ? Flow::kAnd : Flow::kOr;
  } else if (!decoder.instruction.operands[2].is_constant) {
    decoder.instruction.flow = Flow::kNone;  // one source may mask the other, or be packed with it
  }
  if (is_and) return logic_for<bitwise_and<uint32_t>, bitwise_and<uint64_t>>(type);
  return logic_for<bitwise_or<uint32_t>, bitwise_or<uint64_t>>(type);
}

Execute decode_not(Decoder& decoder) {
  const Type type = take_logical_type(decoder);
  take_operands(decoder, type, 1);
  if (type == Type::kPred) return negate_predicate;
  if (decoder.opcode() == "not") {
    return type == Type::kB64 ? lanewise<bitwise_not<uint64_t>> : lanewise<bitwise_not<uint32_t>>;
  }
  return for_integer(type, []<class T>(T) -> Execute {
    return lane_by_lane<logical_not<std::make_unsigned_t<T>>>;
  });
}

uint32_t looked_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (int row = 0; row < 8; row++) {
    const uint32_t matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    result |= matches & -(table >> row & 1);
  }
  return result;
}

// The operands are d, p, a, b, c, the table and q. The variant is whether p is an `and`.
void look_up_and_test(const Instruction& in, Step& step) {
  Lanes nonzero = 0;
  for (int lane : EachLane{step.lanes}) {
    const auto at = [&](int place) -> uint32_t& {
      return step.values<uint32_t>(in.operands[place])[lane];
    };
    at(0) = looked_up(at(2), at(3), at(4), at(5));
    nonzero |= Lanes(at(0) != 0) << lane;
  }
  const Lanes other = step.predicate(in.operands[6]);
  const bool is_and = variant_of(Mode(in.mode));
  step.write_predicate(in.operands[1], is_and ? nonzero & other : nonzero | other);
}

Execute decode_lookup(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kB32});
  decoder.instruction.flow = Flow::kNone;
  const int combination = decoder.take_one_of({"or", "and"});
  if (combination < 0) {
    take_operands(decoder, type, 4);
    return lanewise<looked_up>;
  }
  if (decoder.operand_count() != 6) decoder.refuse();
  set_variant(decoder, combination);
  decoder.destination_and_predicate(0, type);
  for (size_t operand = 1; operand < 6; operand++) {
    if (decoder.elements_of(operand) != 1) decoder.refuse();
    decoder.source(operand, operand < 5 ? type : Type::kPred);
  }
  return look_up_and_test;
}

// An amount beyond the width shifts everything out.
template <class T>
T shifted_left(T a, uint32_t amount) {
  constexpr T width = 8 * sizeof(T);
  return (a << (amount & (width - 1))) & -T(T(amount) < width);
}

template <class T>
T shifted_right(T a, uint32_t amount) {
  using Amount = lanewise_detail::Stored<std::make_unsigned_t<T>>;
  constexpr Amount width = 8 * sizeof(T);
  const T shifted = a >> std::min<Amount>(amount, width - 1);
  return std::is_signed_v<T> || Amount(amount) < width ? shifted : 0;
}

Execute decode_shift(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  take_operands(decoder, type, {type, Type::kU32});
  if (decoder.opcode() == "shl") {
    if (bytes_of(type) == 8) return lanewise<shifted_left<uint64_t>>;
    return lanewise<shifted_left<uint32_t>>;
  }
  return for_integer(type, []<class T>(T) -> Execute { return lanewise<shifted_right<T>>; });
}

// The variant is whether the amount is clamped, rather than wrapped.
template <bool LEFT>
uint32_t funnel_shifted(Mode mode, uint32_t low, uint32_t high, uint32_t amount) {
  amount = std::min(amount & (31 | -variant_of(mode)), 32u);
  const uint32_t right = LEFT ? 32 - amount : amount;
  return shifted_right(low, right) | shifted_left(high, 32 - right);
}

Execute decode_funnel_shift(Decoder& decoder) {
  const int direction = decoder.take_one_of({"l", "r"});
  const int clamps = decoder.take_one_of({"wrap", "clamp"});
  if (direction < 0 || clamps < 0) decoder.refuse();
  set_variant(decoder, clamps);
  take_operands(decoder, take_type_among(decoder, {Type::kB32}), 3);
  decoder.instruction.flow = Flow::kNone;
  return direction == 0 ? lanewise<funnel_shifted<true>> : lanewise<funnel_shifted<false>>;
}

const Family kLogic = {{"and", "or", "xor"}, decode_logic};
const Family kNots = {{"not", "cnot"}, decode_not};
const Family kLookups = {{"lop3"}, decode_lookup};
const Family kShifts = {{"shl", "shr"}, decode_shift};
const Family kFunnelShifts = {{"shf"}, decode_funnel_shift};

}  // namespace
}  // namespace sim
