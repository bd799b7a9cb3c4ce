// A run of memory that a report can name.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <string>

namespace sim {

struct Array {
  std::string name;
  uintptr_t begin = 0;
  size_t bytes = 0;
  size_t element_bytes = 0;   // 0 if unknown, and then reports count in bytes
  bool is_anonymous = false;  // so it goes by the name of the kernel's parameter
  bool is_input = false;  // the checker sees to it that nothing writes there, so it has no races

  bool holds(uintptr_t address, size_t count) const {
    return address - begin < bytes && count <= bytes - (address - begin);
  }
  size_t gap_to(uintptr_t address) const {
    if (address < begin) return begin - address;
    return address < begin + bytes ? 0 : address - (begin + bytes);
  }
  std::string element_at(long long offset) const;  // "x[3]"
  std::string size() const;                        // "64 elements"
};

}  // namespace sim
