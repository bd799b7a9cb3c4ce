// Reads a module's directives, functions and statements.
#include <array>

#include "ptx/terms.h"

namespace sim {
namespace {

class Reader {
 public:
  Reader(std::string_view ptx, Module& module) : tokens_(ptx), module_(module), names_(module) {}

  void read_module() {
    bool is_extern = false;
    while (!tokens_.peek().empty()) {
      const std::string_view word = tokens_.peek();
      if (word == ".version" || word == ".target" || word == ".address_size") {
        tokens_.skip_line();
      } else if (tokens_.take(".file")) {
        read_file_name();
      } else if (tokens_.take(".section")) {
        tokens_.skip_past("}");
      } else if (tokens_.take(".pragma") || tokens_.take(".alias")) {
        tokens_.skip_past(";");
      } else if (word == ".entry" || word == ".func") {
        read_function(tokens_.take() == ".entry");
      } else if (const auto space = space_declared_by(word)) {
        read_variables(*space, [&](Variable variable) {
          variable.is_extern = is_extern;
          module_.variables[variable.name] = variable;
        });
      } else if (word == ".extern" || word == ".visible" || word == ".weak" || word == ".common") {
        tokens_.take();
      } else {
        tokens_.fail("a directive");
      }
      is_extern = word == ".extern";
    }
  }

 private:
  using Position = std::array<uint64_t, 3>;  // file, line and column

  Tokens tokens_;
  Module& module_;
  Names names_;
  const Location* location_ = nullptr;
  std::map<Position, const Location*> latest_locations_;

  void read_file_name() {
    std::string& name = module_.files[tokens_.take_integer()];
    const std::string_view quoted = tokens_.take();
    if (quoted.size() < 2) tokens_.fail("a file's name");
    name = quoted.substr(1, quoted.size() - 2);
    while (tokens_.take(",")) tokens_.take_integer();
  }

  Position read_position() {
    return {tokens_.take_integer(), tokens_.take_integer(), tokens_.take_integer()};
  }

  // The place that it is inlined at has had a .loc of its own, which says where that is inlined.
  void read_location() {
    const Position position = read_position();
    const Location* caller = nullptr;
    while (tokens_.take(",")) {
      if (tokens_.take("inlined_at")) {
        const Position outer = read_position();
        caller = latest_locations_.contains(outer) ? latest_locations_[outer] : add_location(outer);
      } else {
        tokens_.expect("function_name");
        tokens_.take();
        if (tokens_.take("+")) tokens_.take_integer();
      }
    }
    if (position[1] == 0 && location_) {
      location_ = &module_.locations.emplace_back(
          Location{location_->file, location_->line, location_->inlined_at, true});
    } else {
      location_ = latest_locations_[position] = add_location(position, caller);
    }
  }

  const Location* add_location(Position position, const Location* caller = nullptr) {
    module_.locations.push_back({&module_.files[position[0]], unsigned(position[1]), caller});
    return &module_.locations.back();
  }

  template <class Declare>
  void read_variables(Space space, Declare declare) {
    tokens_.take();
    const Variable attributes = read_attributes(tokens_, space);
    do {
      declare(read_declarator(tokens_, names_, attributes));
    } while (tokens_.take(","));
    tokens_.expect(";");
  }

  std::vector<Variable> read_parameters() {
    std::vector<Variable> parameters;
    if (!tokens_.take("(")) return parameters;
    while (!tokens_.take(")")) {
      if (!parameters.empty()) tokens_.expect(",");
      tokens_.expect(".param");
      parameters.push_back(
          read_declarator(tokens_, names_, read_attributes(tokens_, Space::kParameter)));
    }
    return parameters;
  }

  const Variable* declare(Function& function, const Variable& variable) {
    names_.declare(function.variables.emplace_back(variable));
    return &function.variables.back();
  }

  void read_function(bool is_entry) {
    const std::vector<Variable> results = read_parameters();
    const std::string name = tokens_.take_name();
    const std::vector<Variable> parameters = read_parameters();
    Function& function = module_.functions[name];
    function.name = name;
    while (tokens_.is_at_dot()) {
      std::vector<uint64_t>& values = function.directives[std::string(tokens_.take())] = {};
      while (tokens_.is_at_number() || tokens_.take(",")) values.push_back(tokens_.take_integer());
      if (tokens_.peek().starts_with('"')) tokens_.skip_past(";");  // a .pragma
    }
    if (tokens_.take(";")) return;
    if (function.is_defined) tokens_.fail("the end of a declaration");
    tokens_.expect("{");
    function.is_entry = is_entry;
    function.is_defined = true;
    names_.enter(function);
    for (const Variable& result : results) function.results.push_back(declare(function, result));
    for (const Variable& each : parameters) function.parameters.push_back(declare(function, each));
    location_ = nullptr;
    read_body(function);
  }

  void read_body(Function& function) {
    while (!tokens_.take("}") || names_.close_scope()) {
      if (tokens_.peek() == "}" || tokens_.take(";")) continue;
      if (tokens_.take("{")) {
        names_.open_scope();
      } else if (tokens_.take(".loc")) {
        read_location();
      } else if (tokens_.take(".reg")) {
        read_registers();
      } else if (const auto space = space_declared_by(tokens_.peek())) {
        read_variables(*space, [&](const Variable& variable) { declare(function, variable); });
      } else if (tokens_.take(".pragma") || tokens_.take(".callprototype") ||
                 tokens_.take(".calltargets")) {
        tokens_.skip_past(";");
      } else {
        read_statement(function);
      }
    }
  }

  // Those of a vector type stay undeclared, so that the statements that use them are unknown.
  void read_registers() {
    const auto type = tokens_.is_at_dot() ? type_named(tokens_.take().substr(1)) : std::nullopt;
    if (!type) return tokens_.skip_past(";");
    do {
      const std::string name = tokens_.take_name();
      if (tokens_.take("<")) {
        names_.declare_registers(name, tokens_.take_integer(), *type);
        tokens_.expect(">");
      } else {
        names_.declare_register(name, *type);
      }
    } while (tokens_.take(","));
    tokens_.expect(";");
  }

  void read_label(Function& function, const std::string& name) {
    Label& label = function.labels[{names_.scope(), name}] = {function.statements.size()};
    if (!tokens_.take(".branchtargets")) return;
    do {
      label.table.push_back(tokens_.take_name());
    } while (tokens_.take(","));
  }

  void read_statement(Function& function) {
    Statement statement = {.location = location_, .scope = names_.scope(), .line = tokens_.line()};
    if (tokens_.take("@")) {
      const bool is_negated = tokens_.take("!");
      statement.guard = names_.find(tokens_.take_name());
      statement.guard->is_negated = is_negated;
    }
    statement.name = tokens_.take_name();
    if (tokens_.take(":")) return read_label(function, statement.name);
    while (tokens_.is_at_dot()) statement.name += tokens_.take();
    try {
      while (!tokens_.take(";")) {
        if (!statement.operands.empty()) tokens_.expect(",");
        statement.operands.push_back(
            read_operand(tokens_, names_, statement.name.starts_with("call")));
      }
    } catch (const ReadError&) {  // it matters only to a launch that reaches it
      statement.is_read = false;
      tokens_.skip_past(";");
    }
    function.statements.push_back(std::move(statement));
  }
};

}  // namespace

std::unique_ptr<Module> read_module(std::string_view ptx) {
  auto module = std::make_unique<Module>();
  Reader(ptx, *module).read_module();
  return module;
}

}  // namespace sim
