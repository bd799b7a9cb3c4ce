#include "ptx/names.h"

#include <charconv>

namespace sim {
namespace {

constexpr size_t kDeepestScope = 100;

}  // namespace

const Label* Function::label(const std::string& name, unsigned scope) const {
  for (;; scope = outer_scopes[scope]) {
    if (const auto found = labels.find({scope, name}); found != labels.end()) return &found->second;
    if (scope == 0) return nullptr;
  }
}

void Names::enter(Function& function) {
  function_ = &function;
  scopes_ = {{0}};
}

void Names::open_scope() {
  if (scopes_.size() > kDeepestScope) throw ReadError{"its braces are nested too deeply"};
  function_->outer_scopes.push_back(scope());
  scopes_.push_back({unsigned(function_->outer_scopes.size() - 1)});
}

bool Names::close_scope() {
  scopes_.pop_back();
  return !scopes_.empty();
}

Term Names::new_register(Type type) {
  function_->registers.push_back(type);
  return {.kind = Term::kRegister, .bits = function_->registers.size() - 1};
}

void Names::declare_register(const std::string& name, Type type) {
  scopes_.back().terms[name] = new_register(type);
}

void Names::declare_registers(const std::string& prefix, uint64_t count, Type type) {
  scopes_.back().ranges[prefix] = {count, type};
}

void Names::declare(const Variable& variable) {
  scopes_.back().terms[variable.name] = {.kind = Term::kVariable, .variable = &variable};
}

// A register of a range comes to exist when it is first used.
Term Names::find(const std::string& name) {
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  uint64_t number = UINT64_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->terms.find(name); found != scope->terms.end())
      return found->second;
    const auto range = scope->ranges.find(name.substr(0, digits));
    if (range != scope->ranges.end() && number < range->second.first) {
      return scope->terms[name] = new_register(range->second.second);
    }
  }
  if (const auto found = module_.variables.find(name); found != module_.variables.end()) {
    return {.kind = Term::kVariable, .variable = &found->second};
  }
  if (const auto found = module_.functions.find(name); found != module_.functions.end()) {
    return {.kind = Term::kFunction, .function = &found->second};
  }
  if (name == "WARP_SZ") return {.bits = 32};
  return {.kind = name == "_" ? Term::kSink : Term::kName, .name = name};
}

}  // namespace sim
