// The first thing that went wrong, kept until Python collects it.
#pragma once

#include <stdint.h>

#include <string>

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace sim {

__attribute__((format(printf, 1, 2))) std::string text(const char* format, ...);

// A place that a report quotes: the address of an Instruction, or a return address in host code.
struct Witness {
  uintptr_t code = 0;
  const char* label = "";
};

struct Stopped {};  // thrown to end a launch, once its fault is on record

// `kind` is a key of ADVICE in faults.py. With no witness, the place is the instruction that is
// running. Later launches do nothing until the fault is collected.
[[noreturn]] void fault(const char* kind, const std::string& message, Witness first = {},
                        Witness second = {}, Witness third = {});
// For host code, which carries on. The place is its caller's line.
void host_fault(const char* kind, const std::string& message);
bool has_fault();

// Something that is legal, but would explain a wrong result. The first is kept.
void remark(const char* kind, const std::string& message, Witness first, Witness second = {});

}  // namespace sim
