// atom and red. The operands are the results, the values, any replacement, and the address.
#include <string.h>

#include "arithmetic/floats.h"
#include "arithmetic/one_lane.h"
#include "checks/counters.h"
#include "checks/races.h"
#include "checks/signals.h"
#include "instructions/operands.h"
#include "machine/absent_blocks.h"
#include "machine/undefined.h"
#include "memory/access.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

enum Update { kAdd, kInc, kDec, kMin, kMax, kAnd, kOr, kXor, kExchange, kCompareAndSwap };

uint64_t updated_half(Update update, bool is_bfloat, uint32_t old, uint32_t value) {
  const auto widened = is_bfloat ? from_bf16 : from_f16;
  const float a = widened(old), b = widened(value);
  const double result = update == kAdd   ? double(a) + b
                        : update == kMax ? extremum<true>(a, b)
                                         : extremum<false>(a, b);
  return is_bfloat ? to_bf16(result) : to_f16(result);
}

uint64_t updated_number(Update update, Type type, Space space, uint64_t old, uint64_t value) {
  const bool is_bfloat = type == Type::kBF16 || type == Type::kBF16x2;
  switch (type) {
    case Type::kF64:
      if (space != Space::kShared && isnan(as_double(value))) return value;
      if (space != Space::kShared && isnan(as_double(old))) return old;
      return bits_of(
          with_payload(as_double(old) + as_double(value), as_double(value), as_double(old)));
    case Type::kF32:
      if (space == Space::kShared) return bits_of(canonical(as_float(old) + as_float(value)));
      return bits_of(canonical(flushed(flushed(as_float(old)) + flushed(as_float(value)))));
    case Type::kF16x2:
    case Type::kBF16x2:
      return updated_half(update, is_bfloat, old, value) |
             updated_half(update, is_bfloat, old >> 16, value >> 16) << 16;
    default:
      return updated_half(update, is_bfloat, old, value);
  }
}

uint64_t updated(Update update, Type type, Space space, uint64_t old, uint64_t value,
                 uint64_t replacement) {
  if (is_floating(type) && update <= kMax) return updated_number(update, type, space, old, value);
  const Exact a = integer_of(type, old), b = integer_of(type, value);
  switch (update) {
    case kAdd:
      return old + value;
    case kInc:
      return a >= b ? 0 : old + 1;
    case kDec:
      return a == 0 || a > b ? value : old - 1;
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kAnd:
      return old & value;
    case kOr:
      return old | value;
    case kXor:
      return old ^ value;
    case kExchange:
      return value;
    default:
      return a == b ? replacement : old;
  }
}

// The atomic maximum of floats is a signed maximum for positive ones, and an unsigned minimum for
// the others. So those two commute.
Operation operation_of(const Instruction& in, MemoryMode mode, const Step& step) {
  const Operand& value = in.operands[mode.elements];
  const Update update = Update(mode.function);
  const bool is_zero = value.is_constant && mode.elements == 1 && read_lane(step, value, 0) == 0;
  if (is_zero && (update == kAdd || update == kOr)) return Operation::kPoll;
  if (update <= kDec) return Operation::kSum;
  if (update == kMin || update == kMax) {
    const bool is_unsigned = !is_signed(mode.type) && !is_floating(mode.type);
    return (update == kMax) != is_unsigned ? Operation::kMaximum : Operation::kMinimum;
  }
  if (update == kExchange && !in.wait)
    return in.is_result_used ? Operation::kSwap : Operation::kStore;
  return update < kExchange ? Operation::kBits : Operation::kTest;
}

// Returns false if the memory is unwritten.
bool update_for_lane(const Site& site, Step& step, int lane, size_t offset) {
  const Instruction& in = *site.in;
  const MemoryMode mode = memory_mode(in);
  const Thread thread = {step.warp, lane};
  const size_t size = bytes_of(mode.type), count = mode.elements;
  char* at = bytes_of_array(site, thread) + offset;
  const bool adds_one = mode.function == kAdd && !is_floating(mode.type) &&
                        site.space == Space::kGlobal && in.operands[1].is_constant &&
                        read_lane(step, in.operands[1], 0) == 1;
  if (sample && adds_one && in.is_result_used) take_earlier_tickets(step, at, size);
  char after[16];
  for (size_t element = 0; element < count; element++) {
    const Operand& source = in.operands[count + element];
    const bool is_undefined = undefined_lanes(step, source) & thread.bit();
    const uint64_t value = is_undefined ? kUndefined : read_lane(step, source, lane);
    const uint64_t replacement = read_lane(step, in.operands.end()[-2], lane);
    uint64_t old = 0;
    memcpy(&old, at + element * size, size);
    const uint64_t result =
        updated(Update(mode.function), mode.type, site.space, old, value, replacement);
    memcpy(after + element * size, &result, size);
    write_lane(step, in.operands[element], lane, old);
  }
  const char* stored = site.operation == Operation::kStore ? after : nullptr;
  if (site.history && !check_access(site, thread, offset, count * size, stored)) return false;
  const bool is_count = adds_one && size == 4 && mode.releases && site.scope == Scope::kDevice;
  if (is_count && site.history) note_count(site, thread, offset);
  if (in.is_result_used) receive_signal(site, step, thread.bit(), offset);
  send_signal(site, thread, offset, after, count * size);
  return true;
}

void update_atomically(const Instruction& in, Step& step) {
  const MemoryMode mode = memory_mode(in);
  if (mode.releases) fence(*step.warp, step.lanes, mode.scope);
  Access access = mode.access(in);
  access.operation = operation_of(in, mode, step);
  access.acquires = false;  // only a load waits for a count
  Addresses addresses;
  addresses_of(step, in.operands.back(), in.offset, mode.space, addresses);
  const auto update = [&](const Site& site, Lanes lanes, const Offsets& offsets) {
    for (int lane : EachLane{lanes}) {
      if (!step.lanes || update_for_lane(site, step, lane, offsets[lane])) continue;
      park_at_unwritten(step, site, lane, offsets[lane]);
    }
  };
  for_each_site(access, *step.warp, step.lanes, addresses, mode.elements * bytes_of(mode.type),
                update);
  for (size_t element = 0; element < mode.elements; element++)
    mark_undefined(step, in.operands[element], 0);
}

Execute decode_atomic(Decoder& decoder) {
  const bool returns = decoder.opcode() == "atom";
  MemoryMode mode = {};
  take_memory_mode(decoder, mode);
  take_cache_hints(decoder);
  decoder.take("noftz");
  const int update =
      decoder.take_one_of({"add", "inc", "dec", "min", "max", "and", "or", "xor", "exch", "cas"});
  if (update < 0 || bytes_of(mode.type) < 2) decoder.refuse();
  mode.function = update;
  if (returns) take_elements(decoder, 0, mode, true);
  for (size_t element = 0; !returns && element < mode.elements; element++) {
    decoder.add({Term::kSink}, mode.type, true);
  }
  take_elements(decoder, returns + 1, mode, false);
  if (update == kCompareAndSwap) take_scalar(decoder, returns + 2, mode.type);
  decoder.address(returns);
  Instruction& in = decoder.instruction;
  in.mode = std::bit_cast<uint32_t>(mode);
  in.role = returns ? Role::kPoll : Role::kEffect;
  in.flow = Flow::kOwn;
  return update_atomically;
}

const Family kAtomics = {{"atom", "red"}, decode_atomic};

}  // namespace
}  // namespace sim
