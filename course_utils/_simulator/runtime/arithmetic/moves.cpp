// mov: copies a register, packs several into one, or unpacks one.
#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {
namespace {

template <class T>
T copied(T value) {
  return value;
}

void copy_predicate(const Instruction& in, Step& step) {
  step.write_predicate(in.operands[0], step.predicate(in.operands[1]));
}

uint32_t packed_halves(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }
uint64_t packed_words(uint32_t low, uint32_t high) { return low | uint64_t(high) << 32; }

// The variant is the bits in an element.
void pack_elements(const Instruction& in, Step& step) {
  const int width = variant_of(Mode(in.mode));
  for (int lane : EachLane{step.lanes}) {
    uint64_t whole = 0;
    for (size_t place = in.operands.size() - 1; place > 0; place--) {
      whole = whole << width | extended(read_lane(step, in.operands[place], lane), width, false);
    }
    write_lane(step, in.operands[0], lane, whole);
  }
}

template <class Whole>
void unpack_elements(const Instruction& in, Step& step) {
  const int width = variant_of(Mode(in.mode));
  const Whole* source = step.values<Whole>(in.operands.back());
  alignas(64) Whole wholes[32];  // an element may be written to the source's register
  std::copy_n(source, 32, wholes);
  for (size_t place = 0; place + 1 < in.operands.size(); place++) {
    const int shift = place * width;
    alignas(64) uint32_t elements[32];
#pragma omp simd
    for (int lane = 0; lane < 32; lane++) elements[lane] = wholes[lane] >> shift;
    step.write(in.operands[place], elements);
  }
}

Type element_type(Decoder& decoder, Type whole, size_t count) {
  const size_t width = 8 * bytes_of(whole) / count;
  if ((count != 2 && count != 4) || width < 8) decoder.refuse();
  set_variant(decoder, width);
  return width == 8 ? Type::kB8 : width == 16 ? Type::kB16 : Type::kB32;
}

Execute decode_packing(Decoder& decoder, Type type) {
  const Type element = element_type(decoder, type, decoder.elements_of(1));
  decoder.destination(0, type);
  decoder.source(1, element);
  if (element == Type::kB32) return lanewise<packed_words>;
  decoder.instruction.flow = Flow::kNone;
  return element == Type::kB16 && bytes_of(type) == 4 ? lanewise<packed_halves> : pack_elements;
}

Execute decode_unpacking(Decoder& decoder, Type type) {
  if (decoder.elements_of(1) != 1) decoder.refuse();
  decoder.destination(0, element_type(decoder, type, decoder.elements_of(0)));
  decoder.source(1, type);
  return bytes_of(type) == 8 ? unpack_elements<uint64_t> : unpack_elements<uint32_t>;
}

Execute decode_move(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (type == Type::kB128 || decoder.operand_count() != 2) decoder.refuse();
  if (decoder.elements_of(0) > 1) return decode_unpacking(decoder, type);
  if (decoder.elements_of(1) > 1) return decode_packing(decoder, type);
  take_operands(decoder, type, 1);
  decoder.instruction.flow = Flow::kCopy;
  if (type == Type::kPred) return copy_predicate;
  return bytes_of(type) == 8 ? lanewise<copied<uint64_t>> : lanewise<copied<uint32_t>>;
}

const Family kMoves = {{"mov"}, decode_move};

}  // namespace
}  // namespace sim
