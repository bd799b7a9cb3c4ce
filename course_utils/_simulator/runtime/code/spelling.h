// An instruction's name, "ld.global.f32", by its parts.
#pragma once

#include <algorithm>
#include <string_view>

namespace sim {

struct Spelling {
  std::string_view name;

  std::string_view opcode() const { return name.substr(0, name.find('.')); }
  bool is(std::initializer_list<std::string_view> opcodes) const {
    return std::ranges::count(opcodes, opcode());
  }
  // Any of them.
  bool has(std::initializer_list<std::string_view> modifiers) const {
    for (size_t dot = name.find('.'), next; dot != name.npos; dot = next) {
      next = name.find('.', dot + 1);
      if (std::ranges::count(modifiers, name.substr(dot + 1, next - dot - 1))) return true;
    }
    return false;
  }
};

}  // namespace sim
