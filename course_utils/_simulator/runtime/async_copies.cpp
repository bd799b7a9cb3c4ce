// cp.async. The bytes move at once, but count as in flight until their thread has waited for them,
// and any access to them before that is a fault.
#include <sim/ptx.h>
#include <string.h>

#include "memory.h"
#include "races.h"
#include "threads.h"

namespace sim {
namespace {

constexpr size_t kCopyBytes = 16;

}  // namespace

void copy_async(void* to, const void* from, bool exists) {
  if (exists) {
    const Access read = {reinterpret_cast<uintptr_t>(from), kCopyBytes, Operation::kRead, CALLER};
    site_in(Space::kGlobal, "copy_async", read);
    check(read, true);
  }
  const Access write = {reinterpret_cast<uintptr_t>(to), kCopyBytes, Operation::kWrite, CALLER};
  const Site& site = site_in(Space::kShared, "copy_async", write);
  site.engine = Engine::kAsyncCopy;
  check(write, true);
  exists ? memcpy(to, from, kCopyBytes) : memset(to, 0, kCopyBytes);
  const size_t offset = write.address - site.array.begin;
  restamp_write(site, offset, kCopyBytes, kInFlight);
  current->copies.push_back({&site, offset, current->copy_groups});
}

void commit_copies() { current->copy_groups++; }

void wait_for_copies(unsigned pending_groups) {
  std::vector<AsyncCopy>& copies = current->copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->group + pending_groups < current->copy_groups; ++copy) {
    restamp_write(*copy->site, copy->offset, kCopyBytes, now);
  }
  copies.erase(copies.begin(), copy);
}

}  // namespace sim
