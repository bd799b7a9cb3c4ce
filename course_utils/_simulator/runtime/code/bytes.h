// Reading binary formats. Beyond the end, these give zeros, or nothing.
#pragma once

#include <stdint.h>
#include <string.h>

#include <string_view>

namespace sim {

inline std::string_view part_of(std::string_view bytes, size_t offset, size_t count = SIZE_MAX) {
  return offset < bytes.size() ? bytes.substr(offset, count) : "";
}

template <class T>
T read_at(std::string_view bytes, size_t offset) {
  T value = {};
  const std::string_view part = part_of(bytes, offset, sizeof value);
  if (part.size() == sizeof value) memcpy(&value, part.data(), sizeof value);
  return value;
}

inline std::string_view string_at(std::string_view bytes, size_t offset) {
  const std::string_view rest = part_of(bytes, offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace sim
