// Runs PTX that no library has registered.
#include <vector>

#include "machine/card.h"
#include "machine/launch.h"
#include "report/fault.h"

namespace sim {

// Each of the kernel's parameters gets as much of `argument`, repeated, as it holds.
SIM_EXPORT void sim_run_ptx(const char* ptx, size_t length, const char* name, unsigned blocks,
                            unsigned threads, uint64_t argument) {
  Program* program = load_program({ptx, length});
  if (const Kernel* kernel = find_kernel(*program, name)) {
    std::vector<uint64_t> value(kMaxParameterBytes / sizeof argument + 1, argument);
    const std::vector<void*> arguments(kernel->parameters.size(), value.data());
    launch(*kernel, {{blocks}, {threads}}, arguments.data());
  }
  unload_program(program);
}

}  // namespace sim
