// PTX's types and state spaces.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <optional>
#include <string_view>

namespace sim {

enum class Type : uint8_t {
  kPred,
  kB1,
  kB8,
  kB16,
  kB32,
  kB64,
  kB128,
  kU4,
  kU8,
  kU16,
  kU32,
  kU64,
  kU16x2,
  kS4,
  kS8,
  kS16,
  kS32,
  kS64,
  kS16x2,
  kF16,
  kF16x2,
  kBF16,
  kBF16x2,
  kTF32,
  kF32,
  kF64,
  kE4M3,
  kE4M3x2,
  kE5M2,
  kE5M2x2,
};

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kConstant, kParameter };

std::optional<Type> type_named(std::string_view name);  // "f32"
size_t bytes_of(Type type);                             // 1 for those of less than a byte

inline bool is_signed(Type type) { return type >= Type::kS4 && type <= Type::kS16x2; }
inline bool is_floating(Type type) { return type >= Type::kF16; }

}  // namespace sim
