// The memory that a kernel may touch, and the check that each access goes through.
#pragma once

#include <sim/runtime.h>

#include <string>

namespace sim {

// What a GPU leaves undefined reads as NaN here, in every floating-point type.
constexpr uint64_t kUndefined = 0x7ff87ff87ff87ff8;

struct Access {
  uintptr_t address;
  size_t bytes;
  Operation operation;
  uintptr_t code;  // the instruction that follows it, in the cell
};

struct Array {
  std::string name;
  uintptr_t begin;
  size_t bytes, element_bytes;
  bool is_anonymous = false;  // so it goes by the name of the kernel's parameter
  bool is_from_malloc = false;
  bool is_input = false;  // the checker sees to it that nothing writes there, so it has no races

  bool holds(uintptr_t address, size_t count) const {
    return address - begin < bytes && count <= bytes - (address - begin);
  }
  size_t gap_to(uintptr_t address) const {
    if (address < begin) return begin - address;
    return address < begin + bytes ? 0 : address - (begin + bytes);
  }
  std::string element_at(long long offset) const;  // "x[3]"
};

enum class Space : uint8_t { kGlobal, kShared, kUnchecked };

enum class Engine : uint8_t { kThread, kAsyncCopy, kBulkCopy };  // what carries an access out

class History;

// One instruction's accesses to one array, during one launch.
struct Site {
  uintptr_t code;
  Operation operation;
  Space space;
  int remote_rank;  // of the block whose shared memory this is, or -1 for the thread's own
  Array array;
  History* history;  // null for an input
  unsigned number;   // from 1
  mutable Engine engine = Engine::kThread;
};

constexpr int kSiteBits = 14;

// memory.cpp
uintptr_t reserve(size_t bytes);
void poison(uintptr_t address, size_t bytes);
void begin_memory_checks(const Kernel& kernel);
void check(const Access& access, bool must_be_aligned);
// For an instruction that works on one kind of memory only. Any other address is a fault.
const Site& site_in(Space space, const char* instruction, const Access& access);
void report_overrun(const Access& access, const Array& array);
void report_misaligned(Access access, const Array& array);
const char* verb(Operation operation);
const Site& site_numbered(unsigned number);
void forget_sites();

// global_memory.cpp
const Array* global_array_holding(uintptr_t address, size_t bytes);
const Array* nearest_global_array(uintptr_t address);

// shared_memory.cpp
struct SharedArray {
  const Array* array;  // null if the address is not shared memory
  int remote_rank;
  uintptr_t begin;  // as the access sees it
};
SharedArray shared_array_of(const Access& access);
const Array* dynamic_shared_array();
void begin_shared(size_t dynamic_bytes, size_t limit_bytes);
void poison_shared();
void bring_in_shared(unsigned rank);

}  // namespace sim
