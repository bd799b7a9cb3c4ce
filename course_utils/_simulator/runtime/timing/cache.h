// A cache of lines with four sectors each. It drops the least recently used of a set.
#pragma once

#include <stdint.h>

#include <algorithm>
#include <vector>

namespace sim {

class Cache {
 public:
  struct Entry {
    uint64_t key : 56, valid : 4, dirty : 4;
    double ready;  // when its last sector arrives
  };

  explicit Cache(size_t lines)
      : sets_(std::max<size_t>(lines / kWays, 1)), entries_(sets_ * kWays) {}

  // A line that was not there has no valid sector.
  Entry& touch(uint64_t key) {
    Entry* const set = &entries_[(key * 0x9e3779b97f4a7c15 >> 32) * sets_ / (1ull << 32) * kWays];
    size_t way = 0;
    while (way < kWays - 1 && set[way].key != key) way++;
    const Entry found = set[way].key == key ? set[way] : Entry{key};
    for (; way > 0; way--) set[way] = set[way - 1];
    return set[0] = found;
  }

 private:
  static constexpr size_t kWays = 16;

  size_t sets_;
  std::vector<Entry> entries_;
};

}  // namespace sim
