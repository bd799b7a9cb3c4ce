#include "api/modules.h"

#include <stdlib.h>

#include <map>
#include <vector>

#include "api/errors.h"
#include "api/fatbinary.h"
#include "code/cubin.h"

namespace sim {
namespace {

struct ManagedVariable {
  void** pointer;  // host code reaches the variable through this
  std::string symbol;
  size_t bytes;
};

struct LoadedModule {
  Program* program;
  std::string_view cubin;
  std::map<std::string, unsigned> registers;
  std::vector<ManagedVariable> managed;
};

struct RegisteredFunction {
  LoadedModule* module;
  std::string symbol;
  DeviceFunction function = {};
};

struct RegisteredVariable {
  LoadedModule* module;
  std::string symbol;
  bool is_managed = false;
  const Array* array = nullptr;
};

std::map<const void*, RegisteredFunction> registered_functions;
std::map<const void*, RegisteredVariable> registered_variables;

LoadedModule* module_of(void** handle) { return reinterpret_cast<LoadedModule*>(handle); }

const RegisteredVariable* registered_at(uintptr_t address) {
  for (const auto& [on_host, variable] : registered_variables) {
    if (variable.array && variable.array->holds(address, 1)) return &variable;
  }
  return nullptr;
}

}  // namespace

void register_kernel(const void* on_host, const char* symbol, const char* ptx,
                     std::string_view cubin) {
  registered_functions[on_host] = {new LoadedModule{load_program(ptx), cubin, registers_in(cubin)},
                                   symbol};
}

DeviceFunction* device_function(const void* on_host) {
  const auto found = registered_functions.find(on_host);
  if (found == registered_functions.end()) return nullptr;
  auto& [module, symbol, function] = found->second;
  if (!function.kernel) {
    function.kernel = find_kernel(*module->program, symbol);
    function.registers = module->registers[symbol];
    function.cubin = module->cubin;
  }
  leave_if_faulted();
  return function.kernel ? &function : nullptr;
}

const Array* device_variable(const void* on_host) {
  const auto found = registered_variables.find(on_host);
  if (found == registered_variables.end()) return nullptr;
  RegisteredVariable& variable = found->second;
  if (!variable.array) variable.array = find_variable(*variable.module->program, variable.symbol);
  leave_if_faulted();
  return variable.array;
}

const Array* variable_holding(uintptr_t address) {
  const RegisteredVariable* variable = registered_at(address);
  return variable ? variable->array : nullptr;
}

bool is_managed_variable(uintptr_t address) {
  const RegisteredVariable* variable = registered_at(address);
  return variable && variable->is_managed;
}

SIM_EXPORT void** __cudaRegisterFatBinary(void* wrapper) {
  Fatbinary fatbinary = read_fatbinary(wrapper);
  Program* program = load_program(std::move(fatbinary.ptx));
  return reinterpret_cast<void**>(
      new LoadedModule{program, fatbinary.cubin, registers_in(fatbinary.cubin)});
}

SIM_EXPORT void __cudaRegisterFatBinaryEnd(void**) {}

SIM_EXPORT void __cudaUnregisterFatBinary(void** handle) {
  LoadedModule* module = module_of(handle);
  auto is_in_module = [&](const auto& entry) { return entry.second.module == module; };
  std::erase_if(registered_functions, is_in_module);
  std::erase_if(registered_variables, is_in_module);
  unload_program(module->program);
  delete module;
}

SIM_EXPORT void __cudaRegisterFunction(void** handle, const char* on_host, char*,
                                       const char* symbol, int, uint3*, uint3*, dim3*, dim3*,
                                       int*) {
  registered_functions[on_host] = {module_of(handle), symbol};
}

SIM_EXPORT void __cudaRegisterVar(void** handle, char* on_host, char*, const char* symbol, int,
                                  size_t, int, int) {
  registered_variables[on_host] = {module_of(handle), symbol};
}

SIM_EXPORT void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* symbol,
                                         int, size_t bytes, int, int) {
  module_of(handle)->managed.push_back({pointer, symbol, bytes});
}

// Host code calls it before it first touches a managed variable.
SIM_EXPORT char __cudaInitModule(void** handle) {
  LoadedModule* module = module_of(handle);
  for (const auto& [pointer, symbol, bytes] : module->managed) {
    const Array* array = find_variable(*module->program, symbol);
    if (!array) leave_if_faulted();
    *pointer = array ? reinterpret_cast<void*>(array->begin) : calloc(1, bytes);
    registered_variables[*pointer] = {module, symbol, true, array};
  }
  return true;
}

// A kernel's handle is that same address on the host.
SIM_EXPORT cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* on_host) {
  *handle = static_cast<cudaKernel_t>(const_cast<void*>(on_host));
  return cudaSuccess;
}
SIM_ALIAS(cudaGetKernel, __cudaGetKernel);

}  // namespace sim
