// Lets a launcher refuse an input that its kernel is not right for.

// The binding includes this too, by another path on the simulator, where #pragma once would not do.
#ifndef COURSE_REQUIRE_CUH
#define COURSE_REQUIRE_CUH

#include <exception>

namespace course {

struct Refusal : std::exception {
  const char* needs;
  explicit Refusal(const char* needs) : needs(needs) {}
  const char* what() const noexcept override { return needs; }
};

// `needs` is a string literal that completes the sentence "This step needs ...".
inline void require(bool condition, const char* needs) {
  if (!condition) throw Refusal(needs);
}

}  // namespace course

#endif
