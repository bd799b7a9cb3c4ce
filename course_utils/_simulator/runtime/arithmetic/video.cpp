// The SIMD video instructions, on two halves or four bytes, as __vadd4 and its kin use them:
// without selectors or masks on their operands.
#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"

namespace sim {
namespace {

enum class Video { kAdd, kSub, kAverage, kDistance, kMin, kMax, kEq, kNe, kLt, kLe, kGt, kGe };

// The variant has the operation in its low bits, and these above.
enum VideoVariant : uint32_t { kOnBytes = 16, kAccumulates = 32, kSecondIsSigned = 64 };

int32_t video_result(Video operation, int32_t a, int32_t b) {
  const int32_t sum = a + b, average = (sum + (sum >= 0)) >> 1;
  const int32_t results[] = {
      sum,    a - b,  average,           abs(a - b), std::min(a, b), std::max(a, b),
      a == b, a != b, a<b, a <= b, a> b, a >= b};
  return results[int(operation)];
}

uint32_t on_fields(Mode mode, uint32_t a, uint32_t b, uint32_t c) {
  const uint32_t variant = variant_of(mode);
  const int width = variant & kOnBytes ? 8 : 16;
  uint32_t fields = 0, total = c;
  for (int shift = 0; shift < 32; shift += width) {
    const int32_t left = extended(a >> shift, width, is_signed(source_type_of(mode)));
    const int32_t right = extended(b >> shift, width, variant & kSecondIsSigned);
    int32_t result = video_result(Video(variant & 15), left, right);
    if (has(mode, kSat)) result = clamped(result, width, is_signed(result_type_of(mode)));
    fields |= extended(result, width, false) << shift;
    total += result;
  }
  return variant & kAccumulates ? total : fields;
}

uint32_t take_video_operation(Decoder& decoder) {
  uint32_t operation = 0;
  for (const char* name : {"vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"}) {
    if (decoder.opcode().starts_with(name)) return operation;
    operation++;
  }
  const int comparison = decoder.take_one_of({"eq", "ne", "lt", "le", "gt", "ge"});
  if (comparison < 0) decoder.refuse();
  return operation + comparison;
}

Execute decode_video(Decoder& decoder) {
  const auto take_type = [&] { return take_type_among(decoder, {Type::kU32, Type::kS32}); };
  uint32_t variant = take_video_operation(decoder);
  const Type result = decoder.opcode().starts_with("vset") ? Type::kU32 : take_type();
  set_types(decoder, result, take_type());
  if (is_signed(take_type())) variant |= kSecondIsSigned;
  if (decoder.opcode().ends_with('4')) variant |= kOnBytes;
  if (decoder.take("add")) variant |= kAccumulates;
  set_variant(decoder, variant);
  take_flag(decoder, kSat);
  take_operands(decoder, Type::kB32, 3);
  return lane_by_lane<on_fields>;
}

const Family kVideo = {{"vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2", "vadd4",
                        "vsub4", "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4"},
                       decode_video};

}  // namespace
}  // namespace sim
