// What the CUDA source says and its PTX does not. See declarations.py.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "memory/array.h"
#include "ptx/syntax.h"

namespace sim {

std::string source_name(const std::string& symbol);                // "_ZZ6kernelPfE4tile" is "tile"
Array array_declared_as(const Variable& variable);                 // all but its address
std::vector<std::string> parameter_names(const Function& kernel);  // none if they are unknown

bool may_return_early(const Function& kernel);
bool is_from_triton(const Function& kernel);

// The bytes of the variables in a function's local memory, by offset. Only a -G build has them.
std::map<size_t, size_t> sizes_in_depot(const Function& function, const Variable& depot);

}  // namespace sim
