// When a unit is booked. Bookings may come out of order, and a later one fills the gaps.
#pragma once

#include <stdint.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace sim {

class Calendar {
 public:
  // `crowding` is how many real requests each booking stands for.
  explicit Calendar(double crowding) : crowding_(crowding) {}

  // Returns when the work starts, were it done without a break.
  double book(double time, double cycles) {
    double left = cycles * crowding_;
    busy_ += left;
    for (uint64_t number = uint64_t(time) / kCycles;; number++) {
      Span& span = first_with_room(number);
      const double before = span.used;
      if (before + left < kCycles) {
        span.used += left;
        return std::max(time, double(number * kCycles) + span.used - cycles * crowding_);
      }
      left -= kCycles - before;
      span.skip = 1;
    }
  }

  double busy() const { return busy_; }

 private:
  static constexpr uint64_t kCycles = 16, kSpans = 8192;  // far more than any booking lies ahead

  struct Span {
    uint32_t number = UINT32_MAX;
    float used = 0;
    uint32_t skip = 0;  // if it is full: the next so many are too, itself included
  };

  Span& at(uint64_t number) {
    Span& span = spans_[number % kSpans];
    if (span.number != uint32_t(number)) span = {uint32_t(number)};
    return span;
  }

  Span& first_with_room(uint64_t& number) {
    const uint64_t first = number;
    while (const uint32_t skip = at(number).skip) number += skip;
    if (number - first < kSpans) {
      for (uint64_t each = first; each < number;)
        each += std::exchange(at(each).skip, number - each);
    }
    return at(number);
  }

  std::vector<Span> spans_ = std::vector<Span>(kSpans);
  double crowding_, busy_ = 0;
};

// How busy a unit has been of late, from 0 to 1.
class RecentLoad {
 public:
  void add(double time, double cycles) { at(uint64_t(time) / kCycles).cycles += cycles; }

  double before(double time) {
    const uint64_t last = uint64_t(time) / kCycles;
    double cycles = 0;
    for (uint64_t back = 0; back <= std::min(last, kWindow); back++)
      cycles += at(last - back).cycles;
    return std::min(cycles / (time - double(last * kCycles) + kWindow * kCycles), 1.0);
  }

 private:
  static constexpr uint64_t kCycles = 512, kWindow = 3, kSpans = 256;

  struct Span {
    uint64_t number = 0;
    double cycles = 0;
  };

  Span& at(uint64_t number) {
    Span& span = spans_[number % kSpans];
    if (span.number != number) span = {number};
    return span;
  }

  Span spans_[kSpans];
};

}  // namespace sim
