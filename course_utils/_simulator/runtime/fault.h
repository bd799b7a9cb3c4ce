// The first thing that went wrong, kept until Python collects it.
#pragma once

namespace sim {

// In a kernel this ends the launch and never returns; `format` then continues the sentence
// "Thread 3 of block 0 ...". Later launches do nothing until the fault is collected.
__attribute__((format(printf, 2, 3))) void fault(const char* kind, const char* format, ...);

bool has_fault();

}  // namespace sim
