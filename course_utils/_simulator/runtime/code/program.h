// A module of PTX as the runtime's API sees it: variables and kernels, by their mangled names.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memory/array.h"

namespace sim {

struct Dim3 {
  unsigned x = 1, y = 1, z = 1;

  uint64_t volume() const { return uint64_t(x) * y * z; }
};

class Program;

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };

  std::string name;  // as the source has it, without namespaces or arguments
  std::vector<Parameter> parameters;
  size_t static_shared_bytes = 0, local_bytes = 0;
  unsigned max_threads = 0;  // from __launch_bounds__, or 0
  unsigned min_blocks = 0;   // likewise
  Dim3 required_cluster;     // from __cluster_dims__

  struct Code;
  std::shared_ptr<Code> code;
};

// The text is read on first use. If that fails, the others record a host_fault and return null.
Program* load_program(std::string ptx);
void unload_program(Program* program);
const Kernel* find_kernel(Program& program, const std::string& symbol);
const Array* find_variable(Program& program, const std::string& symbol);  // global or constant

}  // namespace sim
