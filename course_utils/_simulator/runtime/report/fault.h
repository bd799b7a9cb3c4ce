// The first thing that went wrong, kept until Python collects it.
#pragma once

#include <stdint.h>

#include <string>

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace sim {

__attribute__((format(printf, 1, 2))) std::string text(const char* format, ...);

struct Instruction;

// A line that a report quotes.
struct Witness {
  const Instruction* in = nullptr;
  const char* label = "";
};

struct Stopped {};  // thrown to end a launch, once its fault is on record

// `kind` is a key of ADVICE in advice.py. With no witness, the place is the instruction that is
// running. Later launches do nothing until the fault is collected.
[[noreturn]] void fault(const char* kind, const std::string& message, Witness first = {},
                        Witness second = {}, Witness third = {});
// For host code, which carries on. The place is its caller's line.
void host_fault(const char* kind, const std::string& message);
bool has_fault();
void forget_fault();

// Something that is legal, but would explain a wrong result. The first is kept.
void remark(const char* kind, const std::string& message, Witness witness);
bool has_remark();

}  // namespace sim
