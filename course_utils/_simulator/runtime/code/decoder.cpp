#include "code/decoder.h"

#include <algorithm>
#include <bit>
#include <set>

#include "code/lanewise.h"
#include "code/linker.h"
#include "memory/addresses.h"

namespace sim {
namespace {

struct Refused {};

using Families = std::multimap<std::string_view, Execute (*)(Decoder&)>;

Families& families() {
  static Families all;
  return all;
}

uint32_t low_word(uint64_t value) { return value; }
uint64_t zero_extended(uint32_t value) { return value; }
uint64_t sign_extended(int32_t value) { return int64_t(value); }

uint64_t bits_of_constant(const Term& term, Type type) {
  const bool is_double = term.kind == Term::kFloat64;
  if (type == Type::kF32 && term.kind == Term::kInteger) {
    return std::bit_cast<uint32_t>(float(int64_t(term.bits)));
  }
  if (type == Type::kF64 && !is_double) {
    const float single = std::bit_cast<float>(uint32_t(term.bits));
    return std::bit_cast<uint64_t>(term.kind == Term::kInteger ? double(int64_t(term.bits))
                                                               : single);
  }
  if (is_double && bytes_of(type) < 8) {
    return std::bit_cast<uint32_t>(float(std::bit_cast<double>(term.bits)));
  }
  return term.bits;
}

bool try_to_decode(const Statement& statement, Linker& linker, Execute (*decode)(Decoder&)) {
  try {
    Decoder decoder(statement, linker);
    decoder.finish(decode(decoder));
    return true;
  } catch (const Refused&) {
    return false;
  }
}

// An unknown special register is named too, since "mov.u32" alone would mislead.
const char* name_of_unknown(const Statement& statement) {
  static std::set<std::string> names;
  for (const Term& term : statement.operands) {
    uint32_t mode;
    if (term.kind != Term::kName || term.name[0] != '%' || special_register(term.name, mode))
      continue;
    return names.insert(statement.name + " of " + std::string(term.name)).first->c_str();
  }
  return statement.name.c_str();
}

Execute decode_frame_pointer(Decoder& decoder) {
  decoder.destination(0, decoder.take_type());
  decoder.take_term(1);
  decoder.take_term(2);
  return point_into_frame;
}

}  // namespace

Family::Family(std::initializer_list<std::string_view> opcodes, Execute (*decode)(Decoder&)) {
  for (const std::string_view opcode : opcodes) families().emplace(opcode, decode);
}

void decode(const Statement& statement, Linker& linker) {
  std::vector<Instruction>& code = linker.routine.code;
  const auto local = linker.local_array_at(statement);
  if (local && try_to_decode(statement, linker, decode_frame_pointer)) {
    std::tie(code.back().mode, code.back().offset) = *local;
    return;
  }
  const std::string_view opcode =
      std::string_view(statement.name).substr(0, statement.name.find('.'));
  for (auto [family, end] = families().equal_range(opcode); family != end; ++family) {
    if (statement.is_read && try_to_decode(statement, linker, family->second)) return;
  }
  Instruction unknown = {.execute = refuse_unknown, .role = Role::kEffect};
  if (statement.guard && statement.guard->kind == Term::kRegister) {
    unknown.guard = linker.register_numbered(statement.guard->bits);
    unknown.guard.is_negated = statement.guard->is_negated;
    unknown.is_guarded = unknown.guard.width == Width::kPredicate;
  }
  unknown.location = statement.location;
  unknown.name = name_of_unknown(statement);
  code.push_back(unknown);
}

Decoder::Decoder(const Statement& statement, Linker& linker)
    : statement_(statement), linker_(linker), operands_taken_(statement.operands.size()) {
  const std::string_view name = statement.name;
  for (size_t dot = name.find('.'); dot != name.npos;) {
    const size_t next = name.find('.', dot + 1);
    modifiers_.push_back(name.substr(dot + 1, next - dot - 1));
    dot = next;
  }
}

void Decoder::refuse() const { throw Refused{}; }

std::string_view Decoder::opcode() const {
  return std::string_view(statement_.name).substr(0, statement_.name.find('.'));
}

bool Decoder::take(std::string_view modifier) { return take_one_of({modifier}) == 0; }

int Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  const auto found =
      std::find_first_of(modifiers_.begin(), modifiers_.end(), choices.begin(), choices.end());
  if (found == modifiers_.end()) return -1;
  const int place = std::find(choices.begin(), choices.end(), *found) - choices.begin();
  modifiers_.erase(found);
  return place;
}

std::optional<std::string_view> Decoder::take_starting_with(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && take(modifier)) return modifier;
  }
  return std::nullopt;
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier); type && take(modifier)) return *type;
  }
  refuse();
}

Space Decoder::take_space() {
  constexpr Space kSpaces[] = {
      Space::kGeneric, Space::kGlobal,   Space::kShared,    Space::kShared,    Space::kShared,
      Space::kLocal,   Space::kConstant, Space::kParameter, Space::kParameter, Space::kParameter};
  return kSpaces[1 + take_one_of({"global", "shared", "shared::cta", "shared::cluster", "local",
                                  "const", "param", "param::entry", "param::func"})];
}

size_t Decoder::operand_count() const { return statement_.operands.size(); }

const Term& Decoder::term(size_t operand) const {
  if (operand >= operand_count()) refuse();
  return statement_.operands[operand];
}

const Term& Decoder::take_term(size_t operand) {
  const Term& taken = term(operand);
  operands_taken_[operand] = true;
  return taken;
}

size_t Decoder::elements_of(size_t operand) const {
  const Term& whole = term(operand);
  return whole.kind == Term::kVector || whole.kind == Term::kPair ? whole.parts.size() : 1;
}

std::optional<int64_t> Decoder::immediate(size_t operand) {
  if (term(operand).kind != Term::kInteger) return std::nullopt;
  return take_term(operand).bits;
}

bool Decoder::is_predicate(size_t operand) const {
  return term(operand).kind == Term::kRegister &&
         linker_.register_numbered(term(operand).bits).width == Width::kPredicate;
}

bool Decoder::is_list(size_t operand) const { return term(operand).kind == Term::kList; }

Operand Decoder::computed_before(Instruction helper, Width width) {
  const Operand result = linker_.spare_register(width);
  helper.operands.insert(helper.operands.begin(), result)->is_written = true;
  before_.push_back(std::move(helper));
  return result;
}

Operand Decoder::address_of_symbol(const Term& term, Width width) {
  if (term.function) return linker_.constant(reinterpret_cast<uintptr_t>(term.function), width);
  if (const unsigned* array = linker_.local_array_of(*term.variable)) {
    if (width == Width::kWord && linker_.kernel.is_from_triton && *array == linker_.routine.depot) {
      return linker_.constant(uint32_t(LocalAddress{0, 0, int32_t(term.bits)}.generic()), width);
    }
    if (width != Width::kDoubleWord) refuse();
    return computed_before(
        {.execute = point_into_frame, .mode = *array, .offset = int64_t(term.bits)}, width);
  }
  Kernel::Code& kernel = linker_.kernel;
  const auto found = kernel.addresses.find(term.variable);
  if (found != kernel.addresses.end()) return linker_.constant(found->second + term.bits, width);
  if (term.variable->is_extern) refuse();
  return linker_.constant(address_of(kernel.program, *term.variable) + term.bits, width);
}

Operand Decoder::source_operand(const Term& term, Type type) {
  const Width width = width_of(type);
  if (term.kind <= Term::kFloat64) return linker_.constant(bits_of_constant(term, type), width);
  if (term.variable || term.function) return address_of_symbol(term, width);
  if (term.kind == Term::kName) {
    Instruction read = {.role = Role::kLoad};  // a clock is not the same each time
    if (!(read.execute = special_register(term.name, read.mode))) refuse();
    return computed_before(read, width);
  }
  if (term.kind != Term::kRegister) refuse();
  Operand given = linker_.register_numbered(term.bits);
  given.is_negated = term.is_negated;
  if (given.width == width) return given;
  if (given.width != Width::kDoubleWord || width != Width::kWord) refuse();
  return computed_before({lanewise<low_word>, {given}}, width);
}

Operand Decoder::destination_operand(const Term& term, Type type) {
  const Width width = width_of(type);
  if (term.kind == Term::kSink) return linker_.spare_register(width);
  if (term.kind != Term::kRegister) refuse();
  Operand given = linker_.register_numbered(term.bits);
  if (given.width == width) return given;
  if (given.width != Width::kDoubleWord || width != Width::kWord) refuse();
  const Operand narrow = linker_.spare_register(width);
  given.is_written = true;
  after_.push_back(
      {is_signed(type) ? lanewise<sign_extended> : lanewise<zero_extended>, {given, narrow}});
  return narrow;
}

void Decoder::add(const Term& term, Type type, bool is_written) {
  if (type == Type::kB128 || term.parts.size() > 256) refuse();
  if (term.kind == Term::kVector || term.kind == Term::kPair) {
    if (term.parts.empty()) refuse();
    for (const Term& part : term.parts) add(part, type, is_written);
    return;
  }
  Operand operand = is_written ? destination_operand(term, type) : source_operand(term, type);
  operand.is_written = is_written;
  instruction.operands.push_back(operand);
}

void Decoder::destination(size_t operand, Type type) { add(take_term(operand), type, true); }
void Decoder::source(size_t operand, Type type) { add(take_term(operand), type, false); }

void Decoder::destination_and_predicate(size_t operand, Type type) {
  const Term& both = take_term(operand);
  if (both.kind == Term::kVector) refuse();
  add(both.kind == Term::kPair ? both.parts[0] : both, type, true);
  add(both.kind == Term::kPair ? both.parts[1] : Term{Term::kSink}, Type::kPred, true);
}

int64_t Decoder::add_address(const Term& term) {
  if (term.kind != Term::kAddress) refuse();
  const Term& base = term.parts[0];
  const bool is_short =
      base.kind == Term::kRegister && linker_.register_numbered(base.bits).width == Width::kWord;
  add(base, is_short ? Type::kU32 : Type::kU64, false);
  return term.bits;
}

void Decoder::address(size_t operand) { instruction.offset = add_address(take_term(operand)); }

void Decoder::carry(bool is_written) {
  instruction.operands.push_back(linker_.carry());
  instruction.operands.back().is_written = is_written;
}

void Decoder::finish(Execute execute) {
  const bool has_leftovers = std::count(operands_taken_.begin(), operands_taken_.end(), false);
  if (!execute || !modifiers_.empty() || has_leftovers) refuse();
  instruction.execute = execute;
  after_.insert(after_.begin(), std::move(instruction));
  if (statement_.guard) {
    const Operand guard = source_operand(*statement_.guard, Type::kPred);
    for (Instruction& each : after_) std::tie(each.guard, each.is_guarded) = std::pair(guard, true);
  }
  for (std::vector<Instruction>* part : {&before_, &after_}) {
    for (Instruction& each : *part) {
      each.location = statement_.location;
      each.name = statement_.name.c_str();
      linker_.routine.code.push_back(std::move(each));
    }
  }
}

}  // namespace sim
