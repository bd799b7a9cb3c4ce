#include "code/linker.h"

#include "code/analysis.h"
#include "code/declarations.h"
#include "code/decoder.h"
#include "machine/card.h"
#include "memory/addresses.h"

namespace sim {
namespace {

bool has_form(const Statement& statement, const char* name,
              std::initializer_list<Term::Kind> kinds) {
  return statement.name == name && statement.is_read &&
         std::equal(kinds.begin(), kinds.end(), statement.operands.begin(),
                    statement.operands.end(),
                    [](Term::Kind kind, const Term& term) { return term.kind == kind; });
}

}  // namespace

Width width_of(Type type) {
  if (type == Type::kPred) return Width::kPredicate;
  return bytes_of(type) > 4 ? Width::kDoubleWord : Width::kWord;
}

Linker::Linker(Kernel::Code& kernel, Routine& routine) : kernel(kernel), routine(routine) {
  for (const Type type : routine.function->registers) widths_.push_back(width_of(type));
}

Operand Linker::register_numbered(uint64_t number) const {
  return {uint32_t(number), widths_[number]};
}

Operand Linker::spare_register(Width width) {
  widths_.push_back(width);
  return register_numbered(widths_.size() - 1);
}

Operand Linker::carry() {
  if (!carry_) carry_ = spare_register(Width::kPredicate);
  return *carry_;
}

Operand Linker::constant(uint64_t bits, Width width) {
  std::vector<Slot>& pool = routine.constants;
  const auto [found, is_new] =
      constants_.try_emplace({bits, width}, Operand{uint32_t(pool.size()), width, true});
  if (!is_new) return found->second;
  pool.resize(pool.size() + (width == Width::kDoubleWord ? 2 : 1));
  Slot* slot = &pool[found->second.slot];
  if (width == Width::kDoubleWord) {
    std::fill_n(reinterpret_cast<uint64_t*>(slot), 32, bits);
  } else {
    std::fill_n(slot->words, 32, width == Width::kPredicate && bits ? kAllLanes : uint32_t(bits));
  }
  return found->second;
}

const Label* Linker::label(const std::string& name) const {
  return routine.function->label(name, scope_);
}

const unsigned* Linker::local_array_of(const Variable& variable) const {
  const auto found = local_arrays_.find(&variable);
  return found == local_arrays_.end() ? nullptr : &found->second;
}

std::optional<std::pair<unsigned, size_t>> Linker::local_array_at(
    const Statement& statement) const {
  if (!has_form(statement, "add.u64", {Term::kRegister, Term::kRegister, Term::kInteger}))
    return {};
  const size_t offset = statement.operands[2].bits;
  if (!frame_pointers_.contains(statement.operands[1].bits) || offset >= depot_bytes_) return {};
  const auto [start, array] = *std::prev(depot_arrays_.upper_bound(offset));
  return {{array, offset - start}};
}

// nvcc puts all of a function's local arrays into one. Each starts where %SPL gets a constant added.
// A -G build adds to %SP instead, and has the sizes.
void Linker::divide_depot(const Variable& depot) {
  const std::map<size_t, size_t> sizes = sizes_in_depot(*routine.function, depot);
  depot_bytes_ = depot.bytes;
  depot_arrays_[0];
  for (const Statement& statement : routine.function->statements) {
    const std::vector<Term>& terms = statement.operands;
    if (has_form(statement, "mov.u64", {Term::kRegister, Term::kVariable})) {
      if (terms[1].variable == &depot) frame_pointers_[terms[0].bits] = true;
    } else if (has_form(statement, "cvta.local.u64", {Term::kRegister, Term::kRegister})) {
      if (frame_pointers_.contains(terms[1].bits)) frame_pointers_[terms[0].bits] = false;
    } else if (local_array_at(statement)) {
      if (frame_pointers_[terms[1].bits] || !sizes.empty()) depot_arrays_[terms[2].bits];
    }
  }
  const size_t start = routine.local_arrays[local_arrays_[&depot]].offset;
  size_t end = depot.bytes;
  for (auto each = depot_arrays_.rbegin(); each != depot_arrays_.rend(); end = each++->first) {
    each->second = routine.local_arrays.size();
    const size_t room = end - each->first;
    const size_t bytes = sizes.contains(each->first) ? std::min(room, sizes.at(each->first)) : room;
    routine.local_arrays.push_back({start + each->first, bytes});
  }
}

// Besides its local memory, a frame holds a device function's parameters and those of its calls.
void Linker::lay_out_frame() {
  const Function& function = *routine.function;
  for (const Variable& variable : function.variables) {
    const bool is_in_frame = variable.space == Space::kLocal || variable.space == Space::kParameter;
    if (!is_in_frame || kernel.addresses.contains(&variable)) continue;
    routine.local_bytes += -routine.local_bytes % variable.alignment;
    local_arrays_[&variable] = routine.local_arrays.size();
    routine.local_arrays.push_back({routine.local_bytes, variable.bytes});
    routine.local_bytes += variable.bytes;
    if (!variable.name.starts_with("__local_depot") || depot_bytes_) continue;
    routine.depot = local_arrays_[&variable];
    if (!kernel.is_from_triton) divide_depot(variable);
  }
  if (routine.local_bytes > kMaxLocalBytes || routine.local_arrays.size() > kMostLocalArrays) {
    throw ReadError{"a function has too much local memory"};
  }
  if (function.is_entry) return;
  for (const Variable* each : function.results) routine.results.push_back(local_arrays_[each]);
  for (const Variable* each : function.parameters)
    routine.parameters.push_back(local_arrays_[each]);
}

void Linker::link() {
  lay_out_frame();
  std::vector<uint32_t> starts;  // of each statement's instructions
  for (const Statement& statement : routine.function->statements) {
    starts.push_back(routine.code.size());
    scope_ = statement.scope;
    decode(statement, *this);
  }
  starts.push_back(routine.code.size());
  routine.code.push_back(end_of_function());
  for (Instruction& in : routine.code) {
    for (uint32_t& target : in.targets) target = starts[target];
  }
  order_blocks(routine.code);
  mark_unused_results(routine.code, widths_.size());
  const Liveness liveness(routine.code, widths_.size());
  find_waits(routine, liveness);
  allocate_registers(routine, liveness, widths_);
}

const Routine& Kernel::Code::routine_of(const Function& function) {
  if (const auto found = routines.find(&function); found != routines.end()) return found->second;
  Routine routine = {&function};
  Linker(*this, routine).link();
  return routines[&function] = std::move(routine);
}

}  // namespace sim
