// Turns one statement into an Instruction, for the family that knows its opcode.
//
// A family takes the modifiers that it understands, asks for the operands in the order that it
// wants them, and returns the function that executes it. If it refuses, or leaves a modifier or an
// operand untaken, the instruction is unknown: a launch that reaches it cannot be judged.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "code/instruction.h"
#include "ptx/types.h"

namespace sim {

class Linker;
struct Statement;
struct Term;

class Decoder {
 public:
  Decoder(const Statement& statement, Linker& linker);

  Instruction instruction;  // a family may set its flow, role, mode and offset

  std::string_view opcode() const;  // "add"

  // Modifiers, without their dots. Each takes the first that matches and is still there.
  bool take(std::string_view modifier);
  int take_one_of(std::initializer_list<std::string_view> modifiers);  // its place, or -1
  std::optional<std::string_view> take_starting_with(std::string_view prefix);
  Type take_type();    // refuses if there is none
  Space take_space();  // kGeneric if there is none

  size_t operand_count() const;
  size_t elements_of(size_t operand) const;          // of {a, b} or of d|p, and otherwise 1
  std::optional<int64_t> immediate(size_t operand);  // takes it if it is a whole number
  bool is_predicate(size_t operand) const;
  bool is_list(size_t operand) const;  // (a, b)

  // Each adds one Operand for each element. A register that is wider than the type is cut before,
  // or extended after, so the Operand always has the type's width. `_` gets a spare register.
  void destination(size_t operand, Type type);
  void source(size_t operand, Type type);
  // For d|p. A missing p gets a spare register.
  void destination_and_predicate(size_t operand, Type type);
  // [a + 8] adds one Operand of either width, and sets the instruction's offset.
  void address(size_t operand);
  void carry(bool is_written);  // adds the flag of add.cc and addc, as a predicate

  // For the machine's own families.
  const Term& take_term(size_t operand);
  void add(const Term& term, Type type, bool is_written);
  int64_t add_address(const Term& term);  // returns its offset
  Linker& linker() { return linker_; }

  [[noreturn]] void refuse() const;
  void finish(Execute execute);  // adds the instruction to the function

 private:
  const Statement& statement_;
  Linker& linker_;
  std::vector<std::string_view> modifiers_;
  std::vector<bool> operands_taken_;
  std::vector<Instruction> before_, after_;

  const Term& term(size_t operand) const;
  Operand source_operand(const Term& term, Type type);
  Operand destination_operand(const Term& term, Type type);
  Operand address_of_symbol(const Term& term, Width width);
  Operand computed_before(Instruction helper, Width width);
};

// At namespace scope: const Family kSums = {{"add", "sub"}, decode_sum};
// Of the families that have an opcode, the one that does not refuse the statement gets it.
struct Family {
  Family(std::initializer_list<std::string_view> opcodes, Execute (*decode)(Decoder&));
};

void decode(const Statement& statement, Linker& linker);

}  // namespace sim
