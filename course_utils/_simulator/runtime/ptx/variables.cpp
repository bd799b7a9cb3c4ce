// The declaration of a variable, and its initial value.
#include <bit>

#include "ptx/terms.h"

namespace sim {
namespace {

constexpr size_t kLargestVariable = size_t(1) << 34, kLargestAlignment = 1 << 16;

void append_value(Tokens& tokens, Variable& variable, Term value, size_t bytes) {
  if (value.kind == Term::kFloat64 && bytes == 4) {
    value.bits = std::bit_cast<uint32_t>(float(std::bit_cast<double>(value.bits)));
  } else if ((value.kind == Term::kVariable || value.kind == Term::kFunction) && bytes == 8) {
    variable.pointers.push_back({variable.initial.size(), value});
  } else if (value.kind > Term::kFloat64 || bytes > 8) {
    tokens.fail("an initial value");
  }
  for (size_t byte = 0; byte < bytes; byte++) variable.initial.push_back(value.bits >> 8 * byte);
}

// A pointer in a packed struct is written a byte at a time: 0xFF(p), 0xFF00(p), and so on.
void append_byte_of_pointer(Tokens& tokens, Names& names, Variable& variable, uint64_t mask) {
  const Term target = read_expression(tokens, names);
  if (mask == 0xff) append_value(tokens, variable, target, 8);
}

void read_initialiser(Tokens& tokens, Names& names, Variable& variable, size_t element_bytes) {
  size_t depth = 0;
  do {
    while (tokens.take("{")) depth++;
    const Term value = read_expression(tokens, names);
    if (tokens.peek() == "(") {
      append_byte_of_pointer(tokens, names, variable, value.bits);
    } else {
      append_value(tokens, variable, value, element_bytes);
    }
    while (depth > 0 && tokens.take("}")) depth--;
  } while (depth > 0 && tokens.take(","));
  if (depth > 0) tokens.fail("`}`");
  if (variable.bytes == 0) variable.bytes = variable.initial.size();
  if (variable.initial.size() > variable.bytes) tokens.fail("fewer initial values");
}

}  // namespace

std::optional<Space> space_declared_by(std::string_view directive) {
  if (directive == ".global") return Space::kGlobal;
  if (directive == ".const") return Space::kConstant;
  if (directive == ".shared") return Space::kShared;
  if (directive == ".local") return Space::kLocal;
  if (directive == ".param") return Space::kParameter;
  return std::nullopt;
}

Variable read_attributes(Tokens& tokens, Space space) {
  Variable attributes = {.space = space, .alignment = 0};
  size_t elements = 1;
  bool is_about_pointee = false;
  while (tokens.is_at_dot()) {
    const std::string_view word = tokens.take().substr(1);
    if (const auto type = type_named(word)) {
      attributes.bytes = bytes_of(*type);
    } else if (word == "align") {
      const uint64_t alignment = tokens.take_integer();
      if (!std::has_single_bit(alignment) || alignment > kLargestAlignment)
        tokens.fail("an alignment");
      if (!is_about_pointee) attributes.alignment = alignment;
    } else if (word == "v2" || word == "v4") {
      elements = word[1] - '0';
    } else if (word == "attribute") {
      tokens.skip_past(")");
    } else if (word.ends_with("ref")) {  // a texture, which no known instruction takes
      attributes.bytes = 8;
    }
    is_about_pointee |= word == "ptr";
  }
  attributes.bytes *= elements;
  if (attributes.bytes == 0) tokens.fail("a type");
  if (attributes.alignment == 0) attributes.alignment = attributes.bytes;
  if (attributes.bytes > 1) attributes.element_bytes = attributes.bytes;
  return attributes;
}

Variable read_declarator(Tokens& tokens, Names& names, const Variable& attributes) {
  Variable variable = attributes;
  variable.name = tokens.take_name();
  while (tokens.take("[")) {
    const uint64_t count = tokens.peek() == "]" ? 0 : tokens.take_integer();
    if (count > kLargestVariable / std::max<size_t>(variable.bytes, 1))
      tokens.fail("a smaller array");
    variable.bytes *= count;
    tokens.expect("]");
  }
  if (tokens.take("=")) read_initialiser(tokens, names, variable, attributes.bytes);
  return variable;
}

}  // namespace sim
