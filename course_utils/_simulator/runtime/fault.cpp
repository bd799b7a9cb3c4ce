#include "fault.h"

#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>

#include "threads.h"

namespace sim {
namespace {

// Mirrored by _Fault in faults.py.
struct Fault {
  const char* kind;  // null if there is none
  char message[512];
  Witness witnesses[3];
  int depth;
  void* return_addresses[32];
} first_fault, first_remark, collected;

void record(Fault& fault, const char* kind, const std::string& message, Witness a, Witness b,
            Witness c) {
  if (fault.kind) return;
  fault = {kind, {}, {a, b, c}};
  snprintf(fault.message, sizeof fault.message, "%s", message.c_str());
  if (!a.code && !b.code) fault.depth = backtrace(fault.return_addresses, 32);
}

const Fault* take(Fault& fault) {
  collected = fault;
  fault.kind = nullptr;
  return collected.kind ? &collected : nullptr;
}

}  // namespace

std::string text(const char* format, ...) {
  char buffer[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(buffer, sizeof buffer, format, arguments);
  va_end(arguments);
  return buffer;
}

void fault(const char* kind, const std::string& message) { fault(kind, message, {}); }

void fault(const char* kind, const std::string& message, Witness first, Witness second,
           Witness third) {
  record(first_fault, kind, message, first, second, third);
  if (current) current->fiber->suspend();
}

void remark(const char* kind, const std::string& message, uintptr_t code) {
  record(first_remark, kind, message, {code}, {}, {});
}

void trap() { fault("trap", who() + " calls __trap()"); }

bool has_fault() { return first_fault.kind; }
bool has_remark() { return first_remark.kind; }

#pragma GCC visibility push(default)
extern "C" const void* sim_take_fault() { return take(first_fault); }
extern "C" const void* sim_take_remark() { return take(first_remark); }
#pragma GCC visibility pop

}  // namespace sim
