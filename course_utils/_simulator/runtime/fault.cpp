#include "fault.h"

#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>

#include "threads.h"

namespace sim {
namespace {

// Mirrored by _Fault in runtime.py.
struct Fault {
  const char* kind;
  char message[512];
  bool in_kernel;
  uint3 thread, block;
  int depth;
  void* return_addresses[32];
} first;

bool pending;

}  // namespace

void fault(const char* kind, const char* format, ...) {
  if (!pending) {
    pending = true;
    first.kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(first.message, sizeof first.message, format, arguments);
    va_end(arguments);
    first.depth = backtrace(first.return_addresses, 32);
    first.in_kernel = current != nullptr;
    if (current) {
      first.thread = current->index;
      first.block = current->block->index;
    }
  }
  if (current) current->fiber->suspend();
}

bool has_fault() { return pending; }

extern "C" __attribute__((visibility("default"))) const void* sim_take_fault() {
  if (!pending) return nullptr;
  pending = false;
  return &first;
}

}  // namespace sim
