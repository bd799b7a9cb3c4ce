// What the whole grid asks of L2 and main memory, worked out from the sampled blocks.
#pragma once

#include <unordered_set>

#include "timing/dependence.h"

namespace sim {

// L2 moves sectors in pairs, and reads them so from main memory.
inline unsigned in_pairs(unsigned sectors) {
  return sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1;
}

// The loads, or the stores, of one array.
struct Stream {
  double footprint = 0;      // bytes, each once
  double reach = 0;          // bytes, from the array's start to the last that was seen touched
  double dram_share = 0;     // of what a block touches, the part that it must itself fetch or write
  double wait_chance = 0;    // that it finds a line still in main memory, or on its way from there
  bool is_common = false;    // every block touches much the same lines
  bool is_gathered = false;  // by addresses that come from data
  bool leaves_gaps = false;  // in the sectors that it stores
  bool is_sparse = false;    // so that each of those goes to main memory alone
  double own_share = 1;      // of the lines that a block touches, those that take up its part of L2

  // Of a table that blocks look up at random. A trace that is played again must look elsewhere,
  // except in the lines that are popular with all.
  uint64_t first_line = 0, lines = 0;
  std::unordered_set<uint64_t> popular;

  uint64_t line_for_repeat(uint64_t line, unsigned repeat) const {
    if (!lines || !repeat || popular.contains(line)) return line;
    return first_line + (line - first_line + repeat * 0x9e3779b1ull) % lines;
  }
};

struct ArrayTraffic {
  std::vector<Stream> loads, stores;  // by array
  double footprint = 0, stored_share = 0;
  double atomics_ns = 0;  // for those that must go one after another
};

ArrayTraffic traffic_of(const Sample& sample, const Dependence& dependence, uint64_t blocks,
                        uint64_t blocks_at_once);

// So that a later launch may find them in L2.
void remember_arrays(const Sample& sample, const ArrayTraffic& traffic);
void forget_arrays();

}  // namespace sim
