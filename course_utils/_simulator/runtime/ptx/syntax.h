// A module of PTX as it was written, with its names resolved. It knows no opcode.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ptx/types.h"

namespace sim {

struct Function;
struct Variable;

// A line of the CUDA source.
struct Location {
  const std::string* file;
  unsigned line;
  const Location* inlined_at;
  bool is_guess = false;  // nvcc gave no line, so this is that of the statement before
};

// An operand.
struct Term {
  enum Kind : uint8_t {
    kInteger,
    kFloat32,  // `bits` has these three
    kFloat64,
    kRegister,  // by its place in Function::registers
    kVariable,  // plus an offset
    kFunction,
    kName,  // a label, or a special register
    kSink,
    kVector,   // {a, b}
    kPair,     // d|p
    kList,     // (a, b)
    kAddress,  // [a + offset]
  };

  Kind kind = kInteger;
  bool is_negated = false;
  uint64_t bits = 0;
  const Variable* variable = nullptr;
  const Function* function = nullptr;
  std::string name;
  std::vector<Term> parts;
};

struct Variable {
  struct Pointer {
    size_t offset;
    Term target;
  };

  std::string name;
  Space space = Space::kGlobal;
  size_t bytes = 0, alignment = 1;
  size_t element_bytes = 0;  // unless it is declared as bytes
  bool is_extern = false;
  std::vector<uint8_t> initial;  // zeros follow
  std::vector<Pointer> pointers;
};

struct Statement {
  std::string name;     // "ld.global.f32"
  bool is_read = true;  // false if its operands have a form that the reader does not know
  std::optional<Term> guard;
  std::vector<Term> operands;
  const Location* location = nullptr;
  unsigned scope = 0;
  unsigned line = 0;  // of the PTX
};

struct Label {
  size_t statement = 0;
  std::vector<std::string> table;  // of .branchtargets
};

struct Function {
  std::string name;
  bool is_entry = false, is_defined = false;
  std::vector<const Variable*> results, parameters;
  std::deque<Variable> variables;  // all that it declares, those above included
  std::vector<Type> registers;
  std::vector<Statement> statements;
  std::vector<unsigned> outer_scopes = {0};  // for each pair of braces, the one around it
  std::map<std::pair<unsigned, std::string>, Label> labels;  // by scope and name
  std::map<std::string, std::vector<uint64_t>> directives;   // ".maxntid"

  const Label* label(const std::string& name, unsigned scope) const;
};

struct Module {
  std::map<std::string, Variable> variables;
  std::map<std::string, Function> functions;
  std::map<uint64_t, std::string> files;
  std::deque<Location> locations;
};

struct ReadError {
  std::string message;
};

std::unique_ptr<Module> read_module(std::string_view ptx);  // throws ReadError

}  // namespace sim
