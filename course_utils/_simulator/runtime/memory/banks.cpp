#include "memory/banks.h"

#include <algorithm>

namespace sim {
namespace {

constexpr size_t kBanks = 32, kBankBytes = 4;

unsigned most_words_in_bank(Lanes lanes, const Offsets& offsets, size_t unit) {
  size_t words[kBanks][32];
  uint8_t counts[kBanks] = {};
  unsigned most = 0;
  for (int lane : EachLane{lanes}) {
    const size_t word = (offsets[lane] & -unit) / kBankBytes, bank = word % kBanks;
    size_t* const end = words[bank] + counts[bank];
    if (std::find(words[bank], end, word) != end) continue;
    *end = word;
    most = std::max<unsigned>(most, ++counts[bank]);
  }
  return most;
}

}  // namespace

// The banks deliver 128 bytes in a pass, so wide accesses go half or a quarter of a warp at a time.
Passes passes_of(Lanes lanes, const Offsets& offsets, size_t width, bool is_paired) {
  const size_t unit = std::max(width, kBankBytes);
  const int lanes_at_once = std::min<int>((kBanks * kBankBytes << is_paired) / unit, 32);
  Passes passes = {};
  for (int first = 0; first < 32; first += lanes_at_once) {
    const Lanes part = lanes & (kAllLanes >> (32 - lanes_at_once) << first);
    passes.actual += most_words_in_bank(part, offsets, unit);
    passes.ideal += part != 0;
  }
  return passes;
}

}  // namespace sim
