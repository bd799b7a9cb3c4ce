// What each name stands for, at the place that is being read.
#pragma once

#include <unordered_map>

#include "ptx/syntax.h"

namespace sim {

class Names {
 public:
  explicit Names(Module& module) : module_(module) {}

  void enter(Function& function);  // its outermost scope
  void open_scope();
  bool close_scope();  // false once the function has ended
  unsigned scope() const { return scopes_.back().number; }

  void declare_register(const std::string& name, Type type);
  void declare_registers(const std::string& prefix, uint64_t count, Type type);  // %r<9>
  void declare(const Variable& variable);
  Term find(const std::string& name);

 private:
  struct Scope {
    unsigned number;
    std::unordered_map<std::string, Term> terms;
    std::unordered_map<std::string, std::pair<uint64_t, Type>> ranges;
  };

  Module& module_;
  Function* function_ = nullptr;
  std::vector<Scope> scopes_;

  Term new_register(Type type);
};

}  // namespace sim
