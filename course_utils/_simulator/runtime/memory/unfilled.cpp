#include "memory/unfilled.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "memory/global_memory.h"
#include "report/fault.h"
#include "timing/dependence.h"

namespace sim {
namespace {

constexpr size_t kMostGrowth = 256 << 20;
constexpr unsigned kStoresBetweenLooks = 1024;  // of a warp, which may touch 32 new pages

size_t most_filled_bytes, least_resident_bytes;
unsigned sampled_stores;

size_t resident_bytes() {
  size_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

bool is_leaving_unfilled() { return most_filled_bytes > 0; }
bool is_too_large_to_fill(size_t bytes) {
  return is_leaving_unfilled() && bytes > most_filled_bytes;
}

void count_sampled_store() {
  if (!is_leaving_unfilled() || ++sampled_stores % kStoresBetweenLooks) return;
  const size_t resident = resident_bytes();
  least_resident_bytes = std::min(least_resident_bytes, resident);
  if (resident < least_resident_bytes + kMostGrowth) return;
  for (const Pages pages : pages_of_allocations()) {
    if (!is_too_large_to_fill(pages.bytes / 2)) continue;  // whole pages round a filled one up
    madvise(reinterpret_cast<void*>(pages.begin), pages.bytes, MADV_DONTNEED);
    mark_unfinished({"", pages.begin, pages.bytes});
  }
  least_resident_bytes = resident_bytes();
}

// Zero for no limit.
SIM_EXPORT void sim_set_most_filled(size_t bytes) {
  most_filled_bytes = bytes;
  least_resident_bytes = resident_bytes();
}

}  // namespace sim
