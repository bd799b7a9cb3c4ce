#include "ptx/terms.h"

#include <bit>
#include <charconv>

namespace sim {
namespace {

constexpr int kDeepestExpression = 32;

Term read_sum(Tokens& tokens, Names& names, int depth, int least_precedence);

Term read_number(Tokens& tokens) {
  const std::string_view digits = tokens.peek();
  const char radix = digits.size() > 2 && digits[0] == '0' ? digits[1] | 0x20 : 0;
  Term number = {.kind = radix == 'f' ? Term::kFloat32 : Term::kFloat64};
  std::from_chars_result result;
  if (radix == 'f' || radix == 'd') {
    result = std::from_chars(digits.begin() + 2, digits.end(), number.bits, 16);
  } else if (radix != 'x' && digits.find_first_of(".eE") != digits.npos) {
    double value = 0;
    result = std::from_chars(digits.begin(), digits.end(), value);
    number.bits = std::bit_cast<uint64_t>(value);
  } else {
    return {.bits = tokens.take_integer()};
  }
  if (result.ec != std::errc() || result.ptr != digits.end()) tokens.fail("a number");
  tokens.take();
  return number;
}

Term with_prefix(const Tokens& tokens, char prefix, Term term) {
  if (prefix == '!' && term.kind == Term::kRegister) {
    term.is_negated = !term.is_negated;
  } else if (term.kind == Term::kInteger) {
    term.bits = prefix == '-' ? -term.bits : prefix == '~' ? ~term.bits : !term.bits;
  } else if (prefix == '-' && (term.kind == Term::kFloat32 || term.kind == Term::kFloat64)) {
    term.bits ^= uint64_t(1) << (term.kind == Term::kFloat32 ? 31 : 63);
  } else {
    tokens.fail("a constant");
  }
  return term;
}

Term read_factor(Tokens& tokens, Names& names, int depth) {
  if (depth > kDeepestExpression) tokens.fail("a simpler expression");
  if (tokens.is_at_number()) return read_number(tokens);
  if (tokens.take("+")) return read_factor(tokens, names, depth + 1);
  for (const char* prefix : {"-", "~", "!"}) {
    if (tokens.take(prefix))
      return with_prefix(tokens, *prefix, read_factor(tokens, names, depth + 1));
  }
  tokens.take("generic");  // a variable's generic address is its own
  if (tokens.take("(")) {
    const Term inner = read_sum(tokens, names, depth + 1, 1);
    tokens.expect(")");
    return inner;
  }
  Term term = names.find(tokens.take_name());
  if (term.kind == Term::kName && tokens.is_at_dot()) term.name += tokens.take();  // %tid.x
  return term;
}

int precedence_of(std::string_view token) {
  if (token == "*" || token == "/") return 4;
  if (token == "+" || token == "-") return 3;
  if (token == "<<" || token == ">>") return 2;
  return token == "&" || token == "^";
}

uint64_t apply(const Tokens& tokens, char operation, uint64_t a, uint64_t b) {
  switch (operation) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '&':
      return a & b;
    case '^':
      return a ^ b;
    case '<':
      return a << b % 64;
    case '>':
      return int64_t(a) >> b % 64;
    default:
      if (int64_t(b) <= 0) tokens.fail("a positive divisor");
      return int64_t(a) / int64_t(b);
  }
}

Term read_sum(Tokens& tokens, Names& names, int depth, int least_precedence) {
  Term left = read_factor(tokens, names, depth);
  while (left.kind == Term::kInteger || (left.kind == Term::kVariable && tokens.peek() == "+")) {
    const int precedence = precedence_of(tokens.peek());
    if (precedence < least_precedence) break;
    const char operation = tokens.take()[0];
    const Term right = read_sum(tokens, names, depth + 1, precedence + 1);
    if (right.kind != Term::kInteger) tokens.fail("a whole number");
    left.bits = apply(tokens, operation, left.bits, right.bits);
  }
  return left;
}

Term read_several(Tokens& tokens, Names& names, Term::Kind kind, std::string_view closing) {
  Term several = {.kind = kind};
  while (!tokens.take(closing)) {
    if (!several.parts.empty()) tokens.expect(",");
    several.parts.push_back(read_expression(tokens, names));
  }
  return several;
}

Term read_address(Tokens& tokens, Names& names) {
  Term address = {.kind = Term::kAddress, .parts = {read_expression(tokens, names)}};
  if (tokens.peek() == "+" || tokens.peek() == "-") {
    const Term offset = read_expression(tokens, names);
    if (offset.kind != Term::kInteger) tokens.fail("an offset");
    address.bits = offset.bits;
  }
  tokens.expect("]");
  return address;
}

}  // namespace

Term read_expression(Tokens& tokens, Names& names) { return read_sum(tokens, names, 0, 1); }

Term read_operand(Tokens& tokens, Names& names, bool may_be_list) {
  if (tokens.take("{")) return read_several(tokens, names, Term::kVector, "}");
  if (may_be_list && tokens.take("(")) return read_several(tokens, names, Term::kList, ")");
  if (tokens.take("[")) return read_address(tokens, names);
  const Term first = read_expression(tokens, names);
  if (!tokens.take("|")) return first;
  const Term second = read_expression(tokens, names);
  if (first.kind == Term::kInteger && second.kind == Term::kInteger) {
    return {.bits = first.bits | second.bits};
  }
  return {.kind = Term::kPair, .parts = {first, second}};
}

}  // namespace sim
