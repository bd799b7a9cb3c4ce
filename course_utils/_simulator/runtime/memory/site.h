// The memory that a kernel may touch, and which array each access is meant for.
#pragma once

#include <array>

#include "machine/threads.h"
#include "memory/array.h"

namespace sim {

// From kPeek on they are strong: volatile or atomic, and so meant to be seen by others.
enum class Operation : uint8_t {
  kRead,
  kBulkRead,
  kWrite,
  kPeek,  // a volatile load, unless it is in a loop that only waits
  kPoll,
  kStore,  // or an exchange whose result is not used
  kSwap,
  kTest,  // a compare-and-swap, or an exchange in a loop that only waits
  kSum,
  kMinimum,
  kMaximum,
  kBits,
};

inline bool is_strong(Operation operation) { return operation >= Operation::kPeek; }
inline bool is_read(Operation operation) {
  return operation < Operation::kStore && operation != Operation::kWrite;
}
const char* verb(Operation operation);

enum class Engine : uint8_t { kThread, kAsyncCopy, kBulkCopy };  // what carries an access out

// How one instruction uses one of its addresses.
struct Access {
  const Instruction* in;
  Operation operation;
  Space space;
  uint8_t element_bytes = 0;  // for an array that declares none
  Engine engine = Engine::kThread;
  Scope scope = Scope::kDevice;
  bool is_volatile = false, is_floating = false, acquires = false;
};

class History;

// One instruction's accesses to one array, during one launch. Its space is never generic.
struct Site : Access {
  Array array;       // which begins at a generic address
  int remote_rank;   // of the block whose shared memory this is, or -1 for the thread's own
  History* history;  // null if nothing may write there, or if it is not checked
  unsigned number;   // from 1
};

constexpr int kSiteBits = 14;
const Site& site_numbered(unsigned number);
void forget_sites();

using Offsets = std::array<size_t, 32>;  // of each lane, in an array

const Site& find_site(const Access& access, Thread thread, uint64_t generic, size_t bytes);

// Any address outside the access's space, or outside every array, is a fault.
inline const Site& site_of(const Access& access, Thread thread, uint64_t generic, size_t bytes) {
  for (const Site* site : access.in->sites) {
    if (site && site->operation == access.operation && site->array.holds(generic, bytes))
      return *site;
  }
  return find_site(access, thread, generic, bytes);
}

inline Block& owner_of(const Site& site, const Warp& warp) {
  return site.remote_rank < 0 ? *warp.block : cluster.blocks[site.remote_rank];
}

char* bytes_of_array(const Site& site, Thread thread);  // a fault if its block has exited

[[noreturn]] void report_overrun(Thread thread, Operation operation, const Array& array,
                                 uint64_t generic);
[[noreturn]] void report_misaligned(Thread thread, const Site& site, uint64_t generic,
                                    size_t bytes);
void require_converted(Thread thread, const Instruction& in, uint32_t address);
[[noreturn]] void report_wrong_memory(Thread thread, const Access& access);
std::string opcode_of(const Instruction& in);  // "cp.async"

}  // namespace sim
