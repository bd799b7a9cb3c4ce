#include "code/program.h"

#include <string.h>

#include "code/declarations.h"
#include "code/routine.h"
#include "machine/card.h"
#include "memory/global_memory.h"
#include "report/fault.h"

namespace sim {

class Program {
 public:
  std::string ptx;
  std::unique_ptr<Module> module;
  std::map<std::string, Kernel> kernels;
  std::map<const Variable*, Array*> variables;  // each gets its memory on first use
};

namespace {

const Module& module_of(Program& program) {
  if (!program.module) program.module = read_module(program.ptx);
  return *program.module;
}

Array& array_of(Program& program, const Variable& variable) {
  if (const auto found = program.variables.find(&variable); found != program.variables.end()) {
    return *found->second;
  }
  if (variable.is_extern || variable.bytes == 0 ||
      (variable.space != Space::kGlobal && variable.space != Space::kConstant)) {
    throw ReadError{"nothing defines " + variable.name};
  }
  const Array declared = array_declared_as(variable);
  Array* array = allocate_global(declared.name, variable.bytes);
  if (!array) throw std::bad_alloc();
  program.variables[&variable] = array;
  array->element_bytes = declared.element_bytes;
  array->is_anonymous = false;
  array->is_input = variable.space == Space::kConstant;
  char* bytes = reinterpret_cast<char*>(array->begin);
  memset(bytes, 0, variable.bytes);
  std::copy(variable.initial.begin(), variable.initial.end(), bytes);
  for (const auto& [offset, target] : variable.pointers) {
    const uint64_t address = target.function ? reinterpret_cast<uintptr_t>(target.function)
                                             : address_of(program, *target.variable) + target.bits;
    memcpy(bytes + offset, &address, sizeof address);
  }
  return *array;
}

Dim3 directive(const Function& function, const char* name, unsigned otherwise) {
  const auto found = function.directives.find(name);
  if (found == function.directives.end()) return {otherwise};
  std::vector<uint64_t> values = found->second;
  values.resize(3, 1);
  return {unsigned(values[0]), unsigned(values[1]), unsigned(values[2])};
}

void lay_out_parameters(Kernel& kernel) {
  Kernel::Code& code = *kernel.code;
  size_t end = 0;
  for (const Variable* parameter : code.entry.parameters) {
    end += -end % parameter->alignment;
    kernel.parameters.push_back({end, parameter->bytes});
    end += parameter->bytes;
    if (end > kMaxParameterBytes) throw ReadError{kernel.name + " has too many parameters"};
  }
  code.parameters.resize(end);
  for (size_t place = 0; place < kernel.parameters.size(); place++) {
    const char* value = code.parameters.data() + kernel.parameters[place].offset;
    code.addresses[code.entry.parameters[place]] = reinterpret_cast<uintptr_t>(value);
  }
}

Kernel describe_kernel(Program& program, const Function& entry) {
  Kernel kernel = {source_name(entry.name)};
  kernel.code.reset(
      new Kernel::Code{program, entry, parameter_names(entry), is_from_triton(entry)});
  lay_out_parameters(kernel);
  lay_out_shared_memory(kernel);
  for (const Variable& variable : entry.variables) {
    if (variable.space == Space::kLocal) kernel.local_bytes += variable.bytes;
  }
  kernel.max_threads =
      directive(entry, ".maxntid", directive(entry, ".reqntid", 0).volume()).volume();
  kernel.min_blocks = directive(entry, ".minnctapersm", 0).x;
  kernel.required_cluster = directive(entry, ".reqnctapercluster", 1);
  return kernel;
}

template <class Find>
auto found_or_reported(Find find) -> decltype(find()) {
  try {
    return find();
  } catch (const ReadError& error) {
    host_fault("unsupported", "The simulator cannot read this PTX: " + error.message);
  } catch (const std::bad_alloc&) {
    host_fault("memory", "The simulator ran out of memory");
  }
  return nullptr;
}

}  // namespace

Program* load_program(std::string ptx) { return new Program{std::move(ptx)}; }

void unload_program(Program* program) {
  for (const auto& [variable, array] : program->variables) free_global(array->begin);
  delete program;
}

const Kernel* find_kernel(Program& program, const std::string& symbol) {
  return found_or_reported([&]() -> const Kernel* {
    if (const auto found = program.kernels.find(symbol); found != program.kernels.end()) {
      return &found->second;
    }
    const auto entry = module_of(program).functions.find(symbol);
    if (entry == program.module->functions.end() || !entry->second.is_entry) {
      throw ReadError{"it has no kernel " + source_name(symbol)};
    }
    return &program.kernels.emplace(symbol, describe_kernel(program, entry->second)).first->second;
  });
}

const Array* find_variable(Program& program, const std::string& symbol) {
  return found_or_reported([&]() -> const Array* {
    const auto variable = module_of(program).variables.find(symbol);
    if (variable == program.module->variables.end()) {
      throw ReadError{"it has no variable " + source_name(symbol)};
    }
    return &array_of(program, variable->second);
  });
}

uint64_t address_of(Program& program, const Variable& variable) {
  return array_of(program, variable).begin;
}

const Function* function_at(Program& program, uint64_t address) {
  for (const auto& [name, function] : program.module->functions) {
    if (reinterpret_cast<uintptr_t>(&function) == address) return &function;
  }
  return nullptr;
}

}  // namespace sim
