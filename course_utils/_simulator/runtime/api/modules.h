// The kernels and variables that each library registers as it is loaded. Host code names one by
// the address of its stand-in on the host.
#pragma once

#include <optional>

#include "code/program.h"

namespace sim {

struct DeviceFunction {
  const Kernel* kernel = nullptr;
  unsigned registers = 0;
  std::string_view cubin;

  // From cudaFuncSetAttribute.
  std::optional<size_t> allowed_dynamic_bytes;
  bool has_asked_for_shared = false;  // even if in vain
  bool allows_large_clusters = false;
  int carveout = -1;
  Dim3 cluster;
};

// For a kernel that no library holds. The caller keeps the cubin.
void register_kernel(const void* on_host, const char* symbol, const char* ptx,
                     std::string_view cubin);

// Null if there is no such thing, or if its PTX cannot be read, which is a fault.
DeviceFunction* device_function(const void* on_host);
const Array* device_variable(const void* on_host);

// The variable that holds this address, of those that host code has asked for.
const Array* variable_holding(uintptr_t address);
bool is_managed_variable(uintptr_t address);

}  // namespace sim
