#include "memory/site.h"

#include <string.h>

#include <algorithm>
#include <map>

#include "checks/history.h"
#include "machine/card.h"
#include "machine/numbering.h"
#include "memory/addresses.h"
#include "memory/global_memory.h"
#include "report/fault.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

std::deque<Site> sites;
std::multimap<const Instruction*, const Site*> sites_by_instruction;
std::map<uint64_t, History> histories;  // by the array's address

// Cooperative groups keep their scratch space there.
const SharedArray kReservedShared = {
    {"the driver's shared memory", kReservedSharedAddress, kSharedBytesOfDriver}};

// The one that the address came from, even if it is far outside.
Array shared_array_at(uint64_t generic, int& remote_rank) {
  const uint32_t address = shared_address(generic), block = address >> kSharedBlockShift;
  const bool names_block = block - 1 < cluster_size();
  remote_rank = names_block && !grid.is_cooperative ? block - 1 : -1;
  const int32_t within = names_block ? address & kWithinBlock : address;
  const auto distance = [=](const Array& array) {
    const int64_t offset = within - int64_t(array.begin);
    return offset < 0 ? -offset : std::max<int64_t>(offset - array.bytes + 1, 0);
  };
  Array nearest = std::ranges::min(grid.kernel->shared_arrays, {}, distance);
  if (distance(kReservedShared) == 0) nearest = kReservedShared;
  nearest.begin += generic - within;
  return nearest;
}

Array array_of_parameters() {
  const std::vector<char>& bytes = grid.kernel->parameters;
  return {"the kernel's parameters", uintptr_t(bytes.data()), bytes.size(), 0, false, true};
}

// An array without a name of its own takes that of the parameter which points to it.
Array as_kernel_knows_it(Array array, const Access& access) {
  if (!array.element_bytes && array.is_anonymous) array.element_bytes = access.element_bytes;
  const Kernel::Code& kernel = *grid.kernel;
  for (size_t place = 0; array.is_anonymous && place < kernel.parameter_names.size(); place++) {
    const Variable* parameter = kernel.entry.parameters[place];
    uint64_t value;
    if (parameter->bytes != sizeof value) continue;
    memcpy(&value, reinterpret_cast<const void*>(kernel.addresses.at(parameter)), sizeof value);
    if (value != array.begin) continue;
    array.name = kernel.parameter_names[place];
    break;
  }
  return array;
}

Array global_array_at(const Access& access, Thread thread, uint64_t generic, size_t bytes) {
  if (const Array* array = global_array_holding(generic, bytes)) {
    return as_kernel_knows_it(*array, access);
  }
  const Array parameters = array_of_parameters();
  if (access.space == Space::kParameter || parameters.holds(generic, 1)) return parameters;
  if (const Array* array = nearest_global_array(generic)) return as_kernel_knows_it(*array, access);
  fault("stray", text("%s %s address %#zx, which is not in the GPU's memory", who(thread).c_str(),
                      verb(access.operation), size_t(generic)));
}

Site describe_site(const Access& access, Thread thread, uint64_t generic, size_t bytes) {
  const bool is_in_shared = is_near_shared(generic);
  const bool may_be_shared = access.space == Space::kShared || access.space == Space::kGeneric;
  const bool was_converted =
      is_in_shared && shared_address(generic) - kNotShared + kSharedOffset < 2 * kSharedOffset;
  if (is_local(generic) || was_converted || (is_in_shared && !may_be_shared)) {
    report_wrong_memory(thread, access);
  }
  if (is_in_shared) require_converted(thread, *access.in, shared_address(generic));
  Site site = {access, {}, -1};
  site.array = is_in_shared ? shared_array_at(generic, site.remote_rank)
                            : global_array_at(access, thread, generic, bytes);
  if (!site.array.holds(generic, bytes))
    report_overrun(thread, access.operation, site.array, generic);
  if (site.array.begin == array_of_parameters().begin) {
    if (!is_read(access.operation)) report_wrong_memory(thread, access);
    site.space = Space::kParameter;
  } else if (access.space == Space::kGeneric) {
    site.space = is_in_shared ? Space::kShared : Space::kGlobal;
  }
  if (site.array.is_input || sample || (is_in_shared && grid.kernel->is_from_triton)) return site;
  const uint64_t key = is_in_shared ? site.array.begin & kWithinBlock : site.array.begin;
  site.history = &histories.try_emplace(key, site.array, is_in_shared).first->second;
  site.history->cover(site.array.bytes);
  site.history->expect(site);
  return site;
}

}  // namespace

const char* verb(Operation operation) {
  if (is_read(operation)) return "reads";
  return operation <= Operation::kStore ? "writes" : "atomically updates";
}

const Site& site_numbered(unsigned number) { return sites[number - 1]; }

void forget_sites() {
  for (const Site& site : sites) site.in->sites[0] = site.in->sites[1] = nullptr;
  sites.clear();
  sites_by_instruction.clear();
  histories.clear();
}

const Site& find_site(const Access& access, Thread thread, uint64_t generic, size_t bytes) {
  const Site* found = nullptr;
  for (auto [each, end] = sites_by_instruction.equal_range(access.in); each != end; ++each) {
    const Site& site = *each->second;
    if (site.operation == access.operation && site.array.holds(generic, bytes)) found = &site;
  }
  if (!found) {
    if ((sites.size() + 1) >> kSiteBits) {
      fault("unsupported", "This kernel has more than 16,000 different loads and stores");
    }
    found = &sites.emplace_back(describe_site(access, thread, generic, bytes));
    sites.back().number = sites.size();
    sites_by_instruction.emplace(access.in, found);
  }
  access.in->sites[1] = access.in->sites[0];
  return *(access.in->sites[0] = found);
}

char* bytes_of_array(const Site& site, Thread thread) {
  if (site.space != Space::kShared) return reinterpret_cast<char*>(site.array.begin);
  Block& owner = owner_of(site, *thread.warp);
  if (owner.live) return &owner.shared[site.array.begin & kSharedOffset];
  fault("exited block", text("%s touches %s in block %d of its cluster, which has exited",
                             who(thread).c_str(), site.array.name.c_str(), site.remote_rank));
}

std::string opcode_of(const Instruction& in) {
  const std::string name = in.name;
  const bool has_parts = name.starts_with("cp.") || name.starts_with("mbarrier.") ||
                         name.starts_with("wgmma.") || name.starts_with("wmma.");
  const size_t end = name.find('.', has_parts ? name.find('.') + 1 : 0);
  return name.starts_with("cp.async.bulk") ? "cp.async.bulk" : name.substr(0, end);
}

void report_overrun(Thread thread, Operation operation, const Array& array, uint64_t generic) {
  const long long offset = generic - array.begin;
  // Of a vector that straddles the end, name the first element outside.
  const long long stray = offset >= 0 && size_t(offset) < array.bytes ? array.bytes : offset;
  const bool is_dynamic = is_near_shared(array.begin) &&
                          (array.begin & kWithinBlock) == grid.kernel->shared_arrays.back().begin;
  fault(is_dynamic ? "dynamic overrun" : "overrun",
        text("%s %s %s, but %s has %s", who(thread).c_str(), verb(operation),
             array.element_at(stray).c_str(), array.name.c_str(), array.size().c_str()));
}

void report_misaligned(Thread thread, const Site& site, uint64_t generic, size_t bytes) {
  const size_t offset = generic - site.array.begin;
  const bool is_array_to_blame = site.space == Space::kShared && offset % bytes == 0;
  fault(
      is_array_to_blame ? "misaligned array" : "misaligned",
      text("%s %s %zu bytes at once from %s on, at an address that %s multiple of %zu",
           who(thread).c_str(), verb(site.operation), bytes, site.array.element_at(offset).c_str(),
           is_array_to_blame ? "need not be a" : "is no", bytes));
}

void require_converted(Thread thread, const Instruction& in, uint32_t address) {
  if ((address & ~kWithinBlock) != kUnconverted) return;
  fault("generic pointer", text("%s gives %s a generic pointer, where it takes a shared address",
                                who(thread).c_str(), opcode_of(in).c_str()));
}

void report_wrong_memory(Thread thread, const Access& access) {
  const char* spaces[] = {"global or shared", "global",         "its block's shared", "local",
                          "constant",         "the parameters'"};
  fault("wrong memory", text("%s gives %s an address that is not in %s memory", who(thread).c_str(),
                             opcode_of(*access.in).c_str(), spaces[int(access.space)]));
}

}  // namespace sim
