// Sums that read or write the carry, of which integers wider than a register are made.
#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {
namespace {

enum CarryVariant : uint32_t {
  kReadsCarry = 1,
  kWritesCarry = 2,
  kSubtracts = 4,
  kMultiplies = 8,
  kTakesHighHalf = 16,
};

// The operands are d, a, b, perhaps c, perhaps the carry that is read, and perhaps the one written.
// As on a GPU, a difference is a + ~b + 1, so that its carry is the opposite of a borrow.
void add_with_carry(const Instruction& in, Step& step) {
  const Type type = source_type_of(Mode(in.mode));
  const int width = 8 * bytes_of(type);
  const uint32_t variant = variant_of(Mode(in.mode));
  const size_t last_source = variant & kMultiplies ? 3 : 2;
  Lanes carries_in = variant & kSubtracts ? kAllLanes : 0, carries_out = 0;
  if (variant & kReadsCarry) carries_in = step.predicate(in.operands[last_source + 1]);

  for (int lane : EachLane{step.lanes}) {
    Exact left = integer_of(type, read_lane(step, in.operands[1], lane));
    if (variant & kMultiplies) left *= integer_of(type, read_lane(step, in.operands[2], lane));
    if (variant & kTakesHighHalf) left >>= width;
    uint64_t right = read_lane(step, in.operands[last_source], lane);
    if (variant & kSubtracts) right = ~right;
    const Exact sum =
        extended(left, width, false) + extended(right, width, false) + (carries_in >> lane & 1);
    write_lane(step, in.operands[0], lane, sum);
    carries_out |= Lanes(sum >> width) << lane;
  }
  if (variant & kWritesCarry) step.write_predicate(in.operands.back(), carries_out);
}

Execute decode_carry(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kU32, Type::kS32, Type::kU64, Type::kS64});
  uint32_t variant = 0;
  if (decoder.opcode().ends_with('c')) variant |= kReadsCarry;
  if (decoder.take("cc")) variant |= kWritesCarry;
  if (!variant) decoder.refuse();
  if (decoder.opcode().starts_with("sub")) variant |= kSubtracts;
  if (decoder.opcode().starts_with("mad")) {
    const int half = decoder.take_one_of({"lo", "hi"});
    if (half < 0) decoder.refuse();
    variant |= half ? kMultiplies | kTakesHighHalf : kMultiplies;
  }
  set_variant(decoder, variant);
  set_types(decoder, type, type);
  take_operands(decoder, type, variant & kMultiplies ? 3 : 2);
  if (variant & kReadsCarry) decoder.carry(false);
  if (variant & kWritesCarry) decoder.carry(true);
  return add_with_carry;
}

const Family kCarries = {{"add", "addc", "sub", "subc", "mad", "madc"}, decode_carry};

}  // namespace
}  // namespace sim
