// What the machine's families share in decoding.
#pragma once

#include <bit>

#include "code/decoder.h"
#include "code/linker.h"
#include "memory/site.h"

namespace sim {

inline void take_scalar(Decoder& decoder, size_t operand, Type type, bool is_written = false) {
  if (decoder.elements_of(operand) != 1) decoder.refuse();
  decoder.add(decoder.take_term(operand), type, is_written);
}

inline int64_t take_number(Decoder& decoder, size_t operand) {
  const std::optional<int64_t> number = decoder.immediate(operand);
  if (!number || *number < 0) decoder.refuse();
  return *number;
}

// For an instruction with several addresses: adds the base, and then the offset as a constant.
inline void take_address_and_offset(Decoder& decoder, size_t operand) {
  const int64_t offset = decoder.add_address(decoder.take_term(operand));
  decoder.instruction.operands.push_back(decoder.linker().constant(offset, Width::kDoubleWord));
}

// No result depends on these. Returns whether a cache policy follows the other operands.
inline bool take_cache_hints(Decoder& decoder) {
  const bool has_policy = decoder.take("L2::cache_hint");
  while (decoder.take_starting_with("L1::") || decoder.take_starting_with("L2::")) continue;
  decoder.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  if (has_policy) decoder.take_term(decoder.operand_count() - 1);
  return has_policy;
}

inline Scope take_scope(Decoder& decoder) {
  const int scope = decoder.take_one_of({"cta", "cluster", "gpu", "gl", "sys"});
  return scope == 0 ? Scope::kBlock : scope == 1 ? Scope::kCluster : Scope::kDevice;
}

// The mode of a load, a store or an atomic.
struct MemoryMode {
  Space space : 3;
  Operation operation : 4;
  Scope scope : 2;
  Type type : 6;
  unsigned elements : 4;
  unsigned is_volatile : 1, acquires : 1, releases : 1;
  unsigned function : 4, unused : 5;

  Access access(const Instruction& in) const {
    return {&in,
            operation,
            space,
            uint8_t(bytes_of(type)),
            Engine::kThread,
            scope,
            bool(is_volatile),
            is_floating(type),
            bool(acquires)};
  }
};

inline MemoryMode memory_mode(const Instruction& in) { return std::bit_cast<MemoryMode>(in.mode); }

// All but the operation. Returns whether the access is strong.
inline bool take_memory_mode(Decoder& decoder, MemoryMode& mode) {
  const int order = decoder.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel"});
  decoder.take_one_of({"weak", "mmio"});
  mode.is_volatile = order == 0;
  mode.acquires = order == 2 || order == 4;
  mode.releases = order >= 3;
  mode.scope = take_scope(decoder);
  mode.space = decoder.take_space();
  mode.elements = 1 << (decoder.take_one_of({"v2", "v4", "v8"}) + 1);
  mode.type = decoder.take_type();
  if (mode.type < Type::kB8 || mode.elements * bytes_of(mode.type) > 16) decoder.refuse();
  return order >= 0;
}

inline void take_elements(Decoder& decoder, size_t operand, MemoryMode mode, bool is_written) {
  if (decoder.elements_of(operand) != mode.elements) decoder.refuse();
  decoder.add(decoder.take_term(operand), mode.type, is_written);
}

}  // namespace sim
