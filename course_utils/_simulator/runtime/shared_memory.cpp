// Shared memory. Each __shared__ declaration owns a slot far from all others, so that an overrun
// cannot land in a valid neighbour.
//
// The slots form a window. The block that runs uses window 0. The other blocks of its cluster are
// parked from window 1 on, which is also where their peers' pointers to them lead.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "fault.h"
#include "memory.h"
#include "threads.h"

namespace sim {
namespace {

constexpr size_t kSlotBytes = 1 << 20, kLeadBytes = 384 << 10, kSlots = 4096;
constexpr size_t kWindowBytes = kSlots * kSlotBytes;
constexpr size_t kArenaBytes = (1 + kMostBlocksTogether) * kWindowBytes;

struct Slot {
  Array array;
  bool in_use;  // by this launch
};

const uintptr_t arena = reserve(kArenaBytes);
std::deque<Slot> slots = {{{"", arena + kLeadBytes, 0, 1}, false}};
std::vector<size_t> slots_in_use;
size_t static_bytes, total_limit;
unsigned resident_rank;

// What each kernel calls its dynamic shared memory. The empty name stands for all other kernels.
std::map<std::string, Array> dynamic_declarations;

uintptr_t parked(const Array& array, unsigned rank) {
  return array.begin + (1 + rank) * kWindowBytes;
}

void copy(uintptr_t to, uintptr_t from, size_t bytes) {
  memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
}

void poison_everywhere(const Array& array) {
  poison(array.begin, array.bytes);
  for (const Block& block : cluster.blocks) poison(parked(array, block.rank), array.bytes);
}

// Which arrays belong to a kernel shows only as it touches them.
void start_using(size_t number) {
  Array& array = slots[number].array;
  if (number > 0) {
    static_bytes += array.bytes;
  } else {
    const Array& declared =
        dynamic_declarations[dynamic_declarations.count(kernel_name) ? kernel_name : ""];
    array.name = declared.name;
    array.element_bytes = declared.element_bytes;
  }
  const size_t total = static_bytes + slots[0].array.bytes;
  if (static_bytes > kDefaultSharedBytes) {
    fault("static shared",
          text("With %s, %s has %zu bytes of __shared__ arrays, and may have %zu",
               array.name.c_str(), kernel_name, static_bytes, kDefaultSharedBytes));
  } else if (total > total_limit) {
    fault("total shared",
          text("With %s, %s has %zu bytes of shared memory in all, and may have %zu",
               array.name.c_str(), kernel_name, total, total_limit));
  }
  slots[number].in_use = true;
  slots_in_use.push_back(number);
  poison_everywhere(array);
}

const Array& nearest_in_use(uintptr_t address) {
  auto is_nearer = [&](size_t one, size_t other) {
    return slots[one].array.gap_to(address) < slots[other].array.gap_to(address);
  };
  return slots[*std::min_element(slots_in_use.begin(), slots_in_use.end(), is_nearer)].array;
}

}  // namespace

void* allocate_shared(const char* name, size_t bytes, size_t element_bytes) {
  if (slots.size() == kSlots) {
    fputs("The simulator has no room for more __shared__ arrays. Run the cell again.\n", stderr);
    abort();
  }
  const uintptr_t begin = arena + slots.size() * kSlotBytes + kLeadBytes;
  slots.push_back({{name, begin, bytes, element_bytes}, false});
  return reinterpret_cast<void*>(begin);
}

void* dynamic_shared(const char* name, size_t element_bytes) {
  dynamic_declarations[""] = {name, 0, 0, element_bytes};
  if (current) dynamic_declarations[kernel_name] = dynamic_declarations[""];
  return reinterpret_cast<void*>(slots[0].array.begin);
}

const Array* dynamic_shared_array() { return &slots[0].array; }

void* shared_of_rank(const void* address, unsigned rank) {
  if (rank >= cluster_size()) {
    fault("overrun",
          text("%s asks for block %u of a cluster of %u", who().c_str(), rank, cluster_size()));
  }
  const size_t window = rank == cluster_rank() ? 0 : 1 + rank;
  return const_cast<char*>(static_cast<const char*>(address)) + window * kWindowBytes;
}

void begin_shared(size_t dynamic_bytes, size_t limit_bytes) {
  for (size_t number : slots_in_use) slots[number].in_use = false;
  slots_in_use.clear();
  slots[0].array.bytes = dynamic_bytes;
  static_bytes = 0;
  total_limit = limit_bytes;
}

void poison_shared() {
  resident_rank = 0;
  for (size_t number : slots_in_use) poison_everywhere(slots[number].array);
}

void bring_in_shared(unsigned rank) {
  if (rank == resident_rank) return;
  for (size_t number : slots_in_use) {
    const Array& array = slots[number].array;
    copy(parked(array, resident_rank), array.begin, array.bytes);
    copy(array.begin, parked(array, rank), array.bytes);
  }
  resident_rank = rank;
}

SharedArray shared_array_of(const Access& access) {
  const size_t offset = access.address - arena;
  const size_t window = offset / kWindowBytes, number = offset % kWindowBytes / kSlotBytes;
  if (window > cluster.blocks.size() || number >= slots.size()) return {};

  Access local = access;
  local.address -= window * kWindowBytes;
  const Array& array = slots[number].array;
  if (!slots[number].in_use) {
    // A wild index can reach the slot of some other kernel's array, which is not to blame.
    if (!slots_in_use.empty() && array.gap_to(local.address) > kDefaultSharedBytes) {
      report_overrun(local, nearest_in_use(local.address));
    }
    start_using(number);
  }
  if (!array.holds(local.address, local.bytes)) report_overrun(local, array);
  return {&array, int(window) - 1, array.begin + window * kWindowBytes};
}

}  // namespace sim
