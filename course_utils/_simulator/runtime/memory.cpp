#include "memory.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <deque>
#include <map>

#include "counters.h"
#include "fault.h"
#include "races.h"
#include "threads.h"
#include "warpgroups.h"

namespace sim {
namespace {

Array kernel_arguments;
Array cell_image;  // holds __device__ and __constant__ variables, and strings

std::deque<Site> sites;
std::multimap<uintptr_t, const Site*> sites_by_code;
std::map<uintptr_t, History> histories;  // by the array's address

// Nearly every access is to the array that its instruction touched last time.
constexpr size_t kRecentSites = 2048;
const Site* recent_sites[kRecentSites];

const Site*& recent_site(uintptr_t code) { return recent_sites[code / 4 % kRecentSites]; }

int find_cell_image(dl_phdr_info* library, size_t, void* code) {
  const uintptr_t begin = library->dlpi_addr;
  size_t bytes = 0;
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const auto& segment = library->dlpi_phdr[i];
    if (segment.p_type == PT_LOAD) bytes = segment.p_vaddr + segment.p_memsz;
  }
  cell_image = {"", begin, bytes, 1};
  return cell_image.holds(reinterpret_cast<uintptr_t>(code), 1);
}

void report_stray(const Access& access) {
  if (const Array* array = nearest_global_array(access.address)) {
    return report_overrun(access, *array);
  }
  fault("stray", text("%s %s address %#zx, which is not in the GPU's memory", who().c_str(),
                      verb(access.operation), size_t(access.address)));
}

// A tensor that the step made itself may be meant for the CPU, and the two look alike here.
void check_host(const Access& access) {
  const Array* array = global_array_holding(access.address, access.bytes);
  if (!array || (array->is_anonymous && !array->is_from_malloc)) return;
  fault("host access", text("The launcher %s %s, which is in the GPU's memory",
                            verb(access.operation), array->name.c_str()));
}

bool fits(const Site* site, const Access& access) {
  return site && site->code == access.code && site->operation == access.operation &&
         site->array.holds(access.address, access.bytes);
}

Site describe(const Access& access) {
  Site site = {access.code, access.operation, Space::kUnchecked, -1};
  if (cell_image.holds(access.address, access.bytes)) {
    site.array = cell_image;
  } else if (kernel_arguments.holds(access.address, access.bytes)) {
    site.array = kernel_arguments;
  } else if (is_built_in_variable(access.address)) {  // threadIdx.x, passed by reference
    site.array = {"", access.address, access.bytes, 1};
  } else if (const SharedArray shared = shared_array_of(access); shared.array) {
    site.space = Space::kShared;
    site.remote_rank = shared.remote_rank;
    site.array = *shared.array;
    site.history = &histories.try_emplace(site.array.begin, site.array.bytes, cluster.blocks.size())
                        .first->second;
    site.array.begin = shared.begin;
  } else if (const Array* array = global_array_holding(access.address, access.bytes)) {
    site.space = Space::kGlobal;
    site.array = *array;
    if (array->is_input) return site;
    site.history = &histories.try_emplace(array->begin, array->bytes, 1).first->second;
    site.history->cover(array->bytes);
  } else {
    report_stray(access);
  }
  return site;
}

__attribute__((noinline)) const Site* find_site(Access access) {
  for (auto [it, end] = sites_by_code.equal_range(access.code); it != end; ++it) {
    if (fits(it->second, access)) return it->second;
  }
  if ((sites.size() + 1) >> kSiteBits) {
    fault("unsupported", "This kernel has more than 16,000 different loads and stores");
  }
  sites.push_back(describe(access));
  sites.back().number = sites.size();
  return sites_by_code.emplace(access.code, &sites.back())->second;
}

__attribute__((cold)) void report_exited(const Site& site) {
  fault("exited block", text("%s touches %s in block %d of its cluster, which has exited",
                             who().c_str(), site.array.name.c_str(), site.remote_rank));
}

}  // namespace

std::string Array::element_at(long long offset) const {
  const long long size = element_bytes;
  if (bytes == element_bytes && offset == 0) return name;
  const bool is_one_struct = element_bytes > 16 && bytes < 2 * element_bytes;
  if (is_one_struct && size_t(offset) < bytes) return text("byte %lld of %s", offset, name.c_str());
  return text("%s[%lld]", name.c_str(), (offset - (offset < 0 ? size - 1 : 0)) / size);
}

const char* verb(Operation operation) {
  switch (operation) {
    case Operation::kRead:
    case Operation::kVolatileRead:
      return "reads";
    case Operation::kWrite:
    case Operation::kVolatileWrite:
      return "writes";
    default:
      return "atomically updates";
  }
}

uintptr_t reserve(size_t bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    perror("The simulator could not reserve address space");
    abort();
  }
  return reinterpret_cast<uintptr_t>(address);
}

void poison(uintptr_t address, size_t bytes) {
  uint64_t* words = reinterpret_cast<uint64_t*>(address);
  for (size_t i = 0; i < (bytes + 7) / 8; i++) words[i] = kUndefined;
}

void driver_fill(void* address, int byte, size_t bytes) { memset(address, byte, bytes); }
void driver_copy(void* to, const void* from, size_t bytes) { memmove(to, from, bytes); }

void begin_memory_checks(const Kernel& kernel) {
  kernel_arguments = {"", reinterpret_cast<uintptr_t>(kernel.arguments), kernel.argument_bytes, 1};
  dl_iterate_phdr(find_cell_image, reinterpret_cast<void*>(kernel.run));
}

const Site& site_numbered(unsigned number) { return sites[number - 1]; }

void forget_sites() {
  for (const Site& site : sites) recent_site(site.code) = nullptr;
  sites.clear();
  sites_by_code.clear();
  histories.clear();
  forget_repeated_writes();
}

void report_overrun(const Access& access, const Array& array) {
  const long long offset = access.address - array.begin;
  // Of a vector that straddles the end, name the first element outside.
  const long long stray = offset >= 0 && size_t(offset) < array.bytes ? array.bytes : offset;
  const size_t count = array.bytes / array.element_bytes;
  fault(array.begin == dynamic_shared_array()->begin ? "dynamic overrun" : "overrun",
        text("%s %s %s, but %s has %zu element%s", who().c_str(), verb(access.operation),
             array.element_at(stray).c_str(), array.name.c_str(), count, count == 1 ? "" : "s"));
}

__attribute__((cold)) void report_misaligned(Access access, const Array& array) {
  fault("misaligned",
        text("%s %s %zu bytes at once from %s on, at an address that is no multiple of %zu",
             who().c_str(), verb(access.operation), access.bytes,
             array.element_at(access.address - array.begin).c_str(), access.bytes));
}

__attribute__((noinline)) static void check_beyond_stack(const Access& access,
                                                         bool must_be_aligned) {
  if (!current) return check_host(access);
  take_step();
  const Site*& recent = recent_site(access.code);
  if (!fits(recent, access)) recent = find_site(access);
  const Site& site = *recent;
  if (site.space == Space::kUnchecked) return;

  if (must_be_aligned && (access.address & (access.bytes - 1)))
    report_misaligned(access, site.array);
  if (site.remote_rank >= 0 && cluster.blocks[site.remote_rank].live == 0) report_exited(site);
  if (site.history) check_order(site, access.address - site.array.begin, access.bytes);
  if (sim_is_counting)
    trace(site, access.address - site.array.begin, access.bytes, must_be_aligned);
}

inline void check(const Access& access, bool must_be_aligned) {
  if (!current || !current->fiber->owns(access.address)) {
    check_beyond_stack(access, must_be_aligned);
  } else if (current->sums) {
    check_local_access(access);
  }
}

const Site& site_in(Space space, const char* instruction, const Access& access) {
  const Site* site = current->fiber->owns(access.address) ? nullptr : find_site(access);
  if (!site || site->space != space || site->remote_rank >= 0) {
    fault("wrong memory",
          text("%s gives %s an address that is not in %s memory", who().c_str(), instruction,
               space == Space::kShared ? "its block's shared" : "global"));
  }
  recent_site(access.code) = site;
  return *site;
}

void begin_atomic(Operation operation, const void* address, void* old, size_t bytes) {
  check({reinterpret_cast<uintptr_t>(address), bytes, operation, CALLER}, true);
  memcpy(old, address, bytes);
}

}  // namespace sim
