#include "code/declarations.h"

#include <cxxabi.h>
#include <stdlib.h>

#include <algorithm>
#include <sstream>

#include "report/fault.h"

namespace sim {
namespace {

constexpr std::string_view kPart = "_$_";  // nvcc may split an array, and number its parts

// A line for each: "array FUNCTION NAME ELEMENT_BYTES ELEMENTS", "kernel NAME PARAMETER...",
// "no-return KERNEL .", "triton KERNEL .", or "local FUNCTION DEPOT DEPOT_BYTES OFFSET BYTES".
const char* declarations = "";

// "void ns::f<int>(float*)::tile" is {"ns", "f", "tile"}.
std::vector<std::string> qualified_name(const std::string& symbol) {
  const std::string whole = symbol.substr(0, symbol.find(kPart));
  char* demangled = whole.starts_with("_Z") ? abi::__cxa_demangle(whole.c_str(), 0, 0, 0) : nullptr;
  const std::string spelled = demangled ? demangled : whole;
  free(demangled);
  std::vector<std::string> parts = {""};
  int depth = 0;
  for (const char c : spelled) {
    depth += c == '(' || c == '<' || c == '{';
    if (depth == 0 && (c == ':' || c == ' ')) {
      if (!parts.back().empty()) parts.emplace_back();
    } else if (depth == 0) {
      parts.back() += c;
    }
    depth -= c == ')' || c == '>' || c == '}';
  }
  return parts;
}

std::vector<std::vector<std::string>> declared(const std::string& start) {
  std::vector<std::vector<std::string>> found;
  std::istringstream lines(declarations);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(start + " ")) continue;
    std::istringstream words(line.substr(start.size()));
    found.emplace_back();
    for (std::string word; words >> word;) found.back().push_back(word);
  }
  return found;
}

}  // namespace

std::string source_name(const std::string& symbol) { return qualified_name(symbol).back(); }

Array array_declared_as(const Variable& variable) {
  const std::vector<std::string> parts = qualified_name(variable.name);
  Array array = {parts.back(), 0, variable.bytes, variable.element_bytes};
  const std::string function = parts.size() > 1 ? parts.end()[-2] : "-";
  auto candidates = declared("array " + function + " " + array.name);
  if (candidates.empty()) candidates = declared("array - " + array.name);
  // A header may have a function and an array of the same names.
  const auto is_like_first = [&](const auto& each) { return each[0] == candidates[0][0]; };
  if (candidates.empty() || !std::ranges::all_of(candidates, is_like_first)) return array;
  const size_t element_bytes = std::stoull(candidates[0][0]), count = std::stoull(candidates[0][1]);
  for (size_t at = 0; count != 1 && (at = variable.name.find(kPart, at)) != std::string::npos;) {
    array.name += text("[%d]", atoi(&variable.name[at += kPart.size()]));
  }
  if (array.element_bytes) return array;
  if (element_bytes) {
    array.element_bytes = array.bytes % element_bytes ? 0 : element_bytes;
  } else if (count && array.bytes % count == 0) {
    array.element_bytes = array.bytes / count;
  }
  return array;
}

std::vector<std::string> parameter_names(const Function& kernel) {
  for (const auto& names : declared("kernel " + source_name(kernel.name))) {
    if (names.size() == kernel.parameters.size()) return names;
  }
  return {};
}

bool may_return_early(const Function& kernel) {
  return declared("no-return " + source_name(kernel.name)).empty();
}

bool is_from_triton(const Function& kernel) {
  return !declared("triton " + source_name(kernel.name)).empty();
}

std::map<size_t, size_t> sizes_in_depot(const Function& function, const Variable& depot) {
  std::map<size_t, size_t> sizes;
  const std::string which = function.name + " " + depot.name + " " + std::to_string(depot.bytes);
  for (const auto& words : declared("local " + which)) {
    size_t& bytes = sizes[std::stoull(words[0])];
    bytes = std::max<size_t>(bytes, std::stoull(words[1]));
  }
  return sizes;
}

// The caller keeps the text.
SIM_EXPORT void sim_declare(const char* text) { declarations = text; }

}  // namespace sim
