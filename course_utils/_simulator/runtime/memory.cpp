#include "memory.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fault.h"
#include "threads.h"

namespace sim {
namespace {

// A thread that has loaded this often may be spinning on a flag that another one will set.
constexpr unsigned kLoadsPerTurn = 1 << 16;
unsigned loads;

Array kernel_arguments;
Array cell_image;  // holds __device__ and __constant__ variables, and strings

int find_cell_image(dl_phdr_info* library, size_t, void* code) {
  const uintptr_t begin = library->dlpi_addr;
  size_t bytes = 0;
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const auto& segment = library->dlpi_phdr[i];
    if (segment.p_type == PT_LOAD) bytes = segment.p_vaddr + segment.p_memsz;
  }
  cell_image = {"", begin, bytes, 1};
  return cell_image.holds({reinterpret_cast<uintptr_t>(code), 1, false});
}

const char* verb(const Access& access) { return access.is_write ? "writes" : "reads"; }

void report_stray(const Access& access) {
  if (is_built_in_variable(access.address)) return;  // threadIdx.x, passed by reference
  if (const Array* array = nearest_global_array(access.address)) {
    return report_overrun(access, *array);
  }
  fault("out of bounds", "%s address %#zx, which is not in the GPU's memory", verb(access),
        size_t(access.address));
}

void check_host(const Access& access) {
  if (const Array* array = global_array_holding(access)) {
    fault("host access", "The launcher %s %s, which is in the GPU's memory: only a kernel can",
          verb(access), array->name);
  }
}

}  // namespace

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
  loads = 0;
}

void report_overrun(const Access& access, const Array& array) {
  const long long size = array.element_bytes, offset = access.address - array.begin;
  // Of a vector that straddles the end, name the first element outside.
  const long long stray = offset >= 0 && size_t(offset) < array.bytes ? array.bytes : offset;
  const long long index = (stray - (stray < 0 ? size - 1 : 0)) / size;
  fault("out of bounds", "%s %s[%lld], but %s has %zu %s", verb(access), array.name, index,
        array.name, size_t(array.bytes / size), size == 1 ? "bytes" : "elements");
}

void check(const Access& access, bool must_be_aligned) {
  if (!current) return check_host(access);
  if (current->fiber->owns(access.address)) return;
  if (!access.is_write && ++loads % kLoadsPerTurn == 0) let_others_run();
  if (cell_image.holds(access) || kernel_arguments.holds(access)) return;

  const Array* array = check_shared(access);
  if (!array) array = global_array_holding(access);
  if (!array) return report_stray(access);
  if (must_be_aligned && (access.address & (access.bytes - 1))) {
    fault("misaligned", "%s %zu bytes of %s at once, at an address that is no multiple of %zu",
          verb(access), access.bytes, array->name, access.bytes);
  }
}

}  // namespace sim
