// PTX text as words, numbers, strings and punctuation. A dot starts a new word.
#pragma once

#include <stdint.h>

#include <string>
#include <string_view>

namespace sim {

class Tokens {
 public:
  explicit Tokens(std::string_view text);

  std::string_view peek() const { return next_; }  // empty at the end
  bool is_at_name() const;
  bool is_at_number() const;
  bool is_at_dot() const { return next_.starts_with('.'); }
  unsigned line() const { return line_; }

  std::string_view take();  // these throw ReadError
  bool take(std::string_view token);
  void expect(std::string_view token);
  std::string take_name();
  uint64_t take_integer();
  void skip_line();
  void skip_past(std::string_view token);

  [[noreturn]] void fail(const std::string& expected) const;

 private:
  std::string_view rest_, next_;
  unsigned line_ = 1;

  void skip_space();
  void advance();
};

}  // namespace sim
