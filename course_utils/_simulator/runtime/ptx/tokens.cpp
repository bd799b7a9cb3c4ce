#include "ptx/tokens.h"

#include <algorithm>
#include <charconv>

#include "ptx/syntax.h"

namespace sim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

size_t length_of_word(std::string_view text) {
  size_t length = 1;
  while (length < text.size()) {
    if (text[0] == '.' && text.substr(length).starts_with("::")) {
      length += 2;
    } else if (is_digit(text[length]) || (is_letter(text[length]) && text[length] != '%')) {
      length++;
    } else {
      break;
    }
  }
  return length;
}

size_t length_of_number(std::string_view text) {
  const bool is_decimal = text.size() < 2 || text[0] != '0' || !is_letter(text[1]);
  size_t length = 1;
  for (; length < text.size(); length++) {
    const char c = text[length], before = text[length - 1];
    const bool is_sign = is_decimal && (c == '-' || c == '+') && (before == 'e' || before == 'E');
    if (!is_digit(c) && !is_letter(c) && c != '.' && !is_sign) break;
  }
  return length;
}

size_t length_of_token(std::string_view text) {
  if (text.empty()) return 0;
  if (is_digit(text[0])) return length_of_number(text);
  if (is_letter(text[0]) || text[0] == '.') return length_of_word(text);
  if (text[0] == '"') return std::min(text.find_first_of("\"\n", 1), text.size() - 1) + 1;
  return text.starts_with("<<") || text.starts_with(">>") ? 2 : 1;
}

}  // namespace

Tokens::Tokens(std::string_view text) : rest_(text) { advance(); }

void Tokens::skip_space() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    } else if (static_cast<unsigned char>(rest_[0]) > ' ') {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

void Tokens::advance() {
  skip_space();
  next_ = rest_.substr(0, length_of_token(rest_));
  rest_.remove_prefix(next_.size());
}

bool Tokens::is_at_name() const { return !next_.empty() && is_letter(next_[0]); }
bool Tokens::is_at_number() const { return !next_.empty() && is_digit(next_[0]); }

std::string_view Tokens::take() {
  if (next_.empty()) fail("more");
  const std::string_view token = next_;
  advance();
  return token;
}

bool Tokens::take(std::string_view token) {
  if (next_ != token) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!take(token)) fail("`" + std::string(token) + "`");
}

std::string Tokens::take_name() {
  if (!is_at_name()) fail("a name");
  return std::string(take());
}

uint64_t Tokens::take_integer() {
  std::string_view digits = next_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X")) base = 16;
  if (digits.starts_with("0b") || digits.starts_with("0B")) base = 2;
  if (base == 16 || base == 2) digits.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) fail("a whole number");
  advance();
  return value;
}

void Tokens::skip_line() {
  for (const unsigned first = line_; line_ == first && !next_.empty();) advance();
}

void Tokens::skip_past(std::string_view token) {
  while (take() != token) continue;
}

void Tokens::fail(const std::string& expected) const {
  const std::string found =
      next_.empty() ? "ends" : "has `" + std::string(next_.substr(0, 40)) + "`";
  throw ReadError{"line " + std::to_string(line_) + " " + found + " where " + expected +
                  " should be"};
}

}  // namespace sim
