// The modifiers that several families share, as they are kept in an instruction's mode.
#pragma once

#include "code/decoder.h"
#include "code/lanewise.h"

namespace sim {

// A mode's low byte has these, the next a rounding or its family's own, and the others two types.
enum Flag : uint32_t {
  kFtz = 1,
  kSat = 2,
  kRelu = 4,
  kSatFinite = 8,
  kKeepsNaN = 16,
  kXorSign = 32,
  kToInteger = 64,  // .rni rather than .rn
};

enum class Rounding : uint8_t { kNearest, kZero, kDown, kUp, kAway };

inline bool has(Mode mode, Flag flag) { return uint32_t(mode) & flag; }
inline uint32_t variant_of(Mode mode) { return uint32_t(mode) >> 8 & 0xff; }
inline Rounding rounding_of(Mode mode) { return Rounding(variant_of(mode)); }
inline Type result_type_of(Mode mode) { return Type(uint32_t(mode) >> 16 & 0xff); }
inline Type source_type_of(Mode mode) { return Type(uint32_t(mode) >> 24); }

inline Mode mode_of(const Decoder& decoder) { return Mode(decoder.instruction.mode); }
inline void set_variant(Decoder& decoder, uint32_t variant) {
  decoder.instruction.mode |= variant << 8;
}
inline void set_types(Decoder& decoder, Type result, Type source) {
  decoder.instruction.mode |= uint32_t(result) << 16 | uint32_t(source) << 24;
}

bool take_flag(Decoder& decoder, Flag flag);
bool take_rounding(Decoder& decoder);        // .rn, .rz, .rm or .rp
void take_extremum_flags(Decoder& decoder);  // of min and max: .NaN and .xorsign.abs
Type take_type_among(Decoder& decoder, std::initializer_list<Type> types);
Type take_integer_type(Decoder& decoder);  // of 16, 32 or 64 bits: .b, .u or .s

// All the operands, none of which may be a vector.
void take_operands(Decoder& decoder, Type result, std::initializer_list<Type> sources);
void take_operands(Decoder& decoder, Type type, size_t source_count);

// Calls `choose` with a value of the C++ type for an integer type of 16 bits or more.
template <class Choose>
Execute for_integer(Type type, Choose choose) {
  if (bytes_of(type) == 2) return is_signed(type) ? choose(int16_t()) : choose(uint16_t());
  if (bytes_of(type) == 4) return is_signed(type) ? choose(int32_t()) : choose(uint32_t());
  return is_signed(type) ? choose(int64_t()) : choose(uint64_t());
}

}  // namespace sim
