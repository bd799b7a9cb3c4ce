// The memory that a kernel may touch, and the check that each access goes through.
#pragma once

#include <sim/runtime.h>

namespace sim {

// What a GPU leaves undefined reads as NaN here, in every floating-point type.
constexpr uint64_t kUndefined = 0x7ff87ff87ff87ff8;

struct Access {
  uintptr_t address;
  size_t bytes;
  bool is_write;
};

struct Array {
  const char* name;
  uintptr_t begin;
  size_t bytes, element_bytes;

  bool holds(const Access& access) const {
    return access.address - begin < bytes && access.bytes <= bytes - (access.address - begin);
  }
};

// memory.cpp
uintptr_t reserve(size_t bytes);
void poison(uintptr_t address, size_t bytes);
void begin_memory_checks(const Kernel& kernel);
void check(const Access& access, bool must_be_aligned);
void report_overrun(const Access& access, const Array& array);

// global_memory.cpp
const Array* global_array_holding(const Access& access);
const Array* nearest_global_array(uintptr_t address);

// shared_memory.cpp
void begin_shared(size_t dynamic_bytes, size_t limit_bytes);
void poison_shared();
void bring_in_shared(unsigned rank);
const Array* check_shared(const Access& access);  // null if the address is not shared memory

}  // namespace sim
