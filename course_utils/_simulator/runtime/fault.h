// The first thing that went wrong, kept until Python collects it.
#pragma once

#include <stdint.h>

#include <string>

namespace sim {

__attribute__((format(printf, 1, 2))) std::string text(const char* format, ...);

// The other party to a fault, or the place of one that is found after the event.
struct Witness {
  uintptr_t code = 0;
  const char* label = "";
};

// `kind` is a key of ADVICE in faults.py. In a kernel these end the launch and never return. Later
// launches do nothing until the fault is collected.
void fault(const char* kind, const std::string& message);  // at the caller's line
void fault(const char* kind, const std::string& message, Witness first, Witness second = {},
           Witness third = {});
bool has_fault();

// Something that is legal, but would explain a wrong result. The first is kept.
void remark(const char* kind, const std::string& message, uintptr_t code);
bool has_remark();

}  // namespace sim
