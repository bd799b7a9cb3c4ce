#include "ptx/types.h"

namespace sim {
namespace {

struct Description {
  std::string_view name;
  size_t bytes;
};

// In the order of Type.
constexpr Description kTypes[] = {
    {"pred", 1},  {"b1", 1},  {"b8", 1},    {"b16", 2},    {"b32", 4},    {"b64", 8},
    {"b128", 16}, {"u4", 1},  {"u8", 1},    {"u16", 2},    {"u32", 4},    {"u64", 8},
    {"u16x2", 4}, {"s4", 1},  {"s8", 1},    {"s16", 2},    {"s32", 4},    {"s64", 8},
    {"s16x2", 4}, {"f16", 2}, {"f16x2", 4}, {"bf16", 2},   {"bf16x2", 4}, {"tf32", 4},
    {"f32", 4},   {"f64", 8}, {"e4m3", 1},  {"e4m3x2", 2}, {"e5m2", 1},   {"e5m2x2", 2},
};

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  for (size_t place = 0; place < std::size(kTypes); place++) {
    if (kTypes[place].name == name) return Type(place);
  }
  return std::nullopt;
}

size_t bytes_of(Type type) { return kTypes[size_t(type)].bytes; }

}  // namespace sim
