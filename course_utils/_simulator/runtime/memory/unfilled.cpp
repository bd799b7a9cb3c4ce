#include "memory/unfilled.h"

#include "report/fault.h"

namespace sim {
namespace {

constexpr size_t kBytesOfPart = 256;  // which keeps any alignment

size_t most_filled_bytes;

}  // namespace

bool is_leaving_unfilled() { return most_filled_bytes > 0; }

bool is_too_large_to_fill(size_t bytes) {
  return is_leaving_unfilled() && bytes > most_filled_bytes;
}

void spare_pages(const Site& site, Lanes lanes, Offsets& offsets) {
  const bool may_be_flag = is_strong(site.operation) && !site.is_floating;
  if (may_be_flag || !is_too_large_to_fill(site.array.bytes)) return;
  const size_t part = site.array.bytes / 2 / kBytesOfPart + !is_read(site.operation);
  for (int lane : EachLane{lanes})
    offsets[lane] = part * kBytesOfPart + offsets[lane] % kBytesOfPart;
}

// Zero for no limit.
SIM_EXPORT void sim_set_most_filled(size_t bytes) { most_filled_bytes = bytes; }

}  // namespace sim
