#include "memory/global_memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "memory/unfilled.h"
#include "timing/sampling.h"

namespace sim {
namespace {

constexpr size_t kNarrowestMargin = 64 << 10, kWidestMargin = 256 << 20;
// From this size on an int can overflow, and land 2³¹ elements away.
constexpr size_t kBytesOfOverflow = size_t(1) << 31, kMarginOfOverflow = 16 * kBytesOfOverflow;

struct GlobalEntry {
  Array array;
  uint64_t ticket;
  size_t reach;  // an address this near is taken for an overrun of it
  Pages pages;   // if it is an allocation, which has margins of `reach` around these
};

using GlobalEntries = std::multimap<uintptr_t, GlobalEntry>;

GlobalEntries global_entries;  // by their first address
std::map<uint64_t, GlobalEntries::iterator> global_tickets;
std::multiset<size_t> global_sizes;
uint64_t last_global_ticket;

GlobalEntry& insert_entry(const Array& array, size_t reach, Pages pages) {
  const uint64_t ticket = ++last_global_ticket;
  const auto entry = global_entries.insert({array.begin, {array, ticket, reach, pages}});
  global_tickets[ticket] = entry;
  global_sizes.insert(array.bytes);
  return entry->second;
}

template <class Test>
GlobalEntry* newest_entry_at(uintptr_t address, Test passes) {
  GlobalEntry* newest = nullptr;
  for (auto place = global_entries.upper_bound(address); place != global_entries.begin();) {
    GlobalEntry& entry = (--place)->second;
    if (address - entry.array.begin > *global_sizes.rbegin()) break;
    if (passes(entry) && (!newest || entry.ticket > newest->ticket)) newest = &entry;
  }
  return newest;
}

size_t whole_pages(size_t bytes) {
  static const size_t page_bytes = sysconf(_SC_PAGESIZE);
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

// Margins cost only addresses, but `ulimit -v` and some processors ration those. The nth array
// gets an nth of a share, so that all the margins together grow as the logarithm.
size_t next_margin() {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  const size_t share = std::min<size_t>(limit.rlim_cur / 256, size_t(16) << 30);
  const size_t margin = share / (global_entries.size() + 1);
  return whole_pages(std::clamp(margin, kNarrowestMargin, kWidestMargin));
}

Pages map_between_margins(size_t bytes, size_t margin) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (is_leaving_unfilled() ? MAP_NORESERVE : 0);
  void* space = mmap(nullptr, bytes + 2 * margin, PROT_NONE, flags, -1, 0);
  if (space == MAP_FAILED) return {};
  char* begin = static_cast<char*>(space) + margin;
  if (is_leaving_unfilled()) madvise(begin, bytes, MADV_NOHUGEPAGE);  // or a store takes 2 MB
  if (mprotect(begin, bytes, PROT_READ | PROT_WRITE) == 0) return {uintptr_t(begin), bytes};
  munmap(space, bytes + 2 * margin);
  return {};
}

}  // namespace

Array* global_array_holding(uintptr_t address, size_t bytes) {
  GlobalEntry* entry = newest_entry_at(
      address, [&](const GlobalEntry& entry) { return entry.array.holds(address, bytes); });
  return entry ? &entry->array : nullptr;
}

const Array* nearest_global_array(uintptr_t address) {
  const Array* nearest = nullptr;
  for (const auto& [ticket, place] : global_tickets) {
    const GlobalEntry& entry = place->second;
    const size_t gap = entry.array.gap_to(address);
    if (gap < entry.reach && (!nearest || gap <= nearest->gap_to(address))) nearest = &entry.array;
  }
  return nearest;
}

Array* allocate_global(const std::string& name, size_t bytes, size_t offset) {
  if (bytes > SIZE_MAX / 2) return nullptr;
  const size_t mapped_bytes = whole_pages(std::max<size_t>(offset + bytes, 1));
  const size_t widest = bytes >= kBytesOfOverflow ? kMarginOfOverflow : next_margin();
  for (size_t margin : {widest, whole_pages(kNarrowestMargin)}) {
    const Pages pages = map_between_margins(mapped_bytes, margin);
    if (!pages.begin) continue;
    // An estimate touches few of its pages, and zeros are the likelier index.
    if (!is_estimating() && !is_leaving_unfilled()) {
      memset(reinterpret_cast<void*>(pages.begin + offset), 0xff, bytes);
    }
    return &insert_entry({name, pages.begin + offset, bytes}, margin, pages).array;
  }
  return nullptr;
}

bool free_global(uintptr_t begin) {
  const GlobalEntry* entry = newest_entry_at(begin, [&](const GlobalEntry& entry) {
    return entry.pages.bytes && entry.array.begin == begin;
  });
  if (!entry) return false;
  munmap(reinterpret_cast<void*>(entry->pages.begin - entry->reach),
         entry->pages.bytes + 2 * entry->reach);
  remove_global(entry->ticket);
  return true;
}

uint64_t add_global(Array array) {
  const GlobalEntry* whole = newest_entry_at(array.begin, [&](const GlobalEntry& entry) {
    return entry.array.holds(array.begin, array.bytes);
  });
  if (whole) array.is_input |= whole->array.is_input;
  return insert_entry(array, whole ? whole->reach : kNarrowestMargin, {}).ticket;
}

void remove_global(uint64_t ticket) {
  const auto found = global_tickets.find(ticket);
  if (found == global_tickets.end()) return;
  global_sizes.erase(global_sizes.find(found->second->second.array.bytes));
  global_entries.erase(found->second);
  global_tickets.erase(found);
}

Pages pages_of_allocation(uintptr_t address) {
  const GlobalEntry* entry = newest_entry_at(address, [&](const GlobalEntry& entry) {
    return entry.pages.bytes && entry.array.holds(address, 1);
  });
  return entry ? entry->pages : Pages{};
}

}  // namespace sim
