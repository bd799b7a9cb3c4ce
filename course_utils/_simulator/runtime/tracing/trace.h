// What the warps of a sampled block did, in the order that each did it.
#pragma once

#include <bit>

#include "memory/array.h"
#include "tracing/op.h"

namespace sim {

constexpr size_t kLineBytes = 128;
constexpr uint64_t kLinesOfArray = 1ull << 33;  // at most
constexpr uint32_t kArriveOp = 0, kAwaitOp = 1, kLocalArray = 0;

// Launchers carve several arrays from one allocation. Each runs up to the next pointer among the
// launch's parameters.
struct CarvedArray {
  uintptr_t begin = 0;
  size_t bytes = 0;
  Array allocation;
};

// 128 bytes of global or local memory, as one request touches them.
struct Line {
  uint64_t number : 41;  // by its array and its place there, so that it is the same in every run
  uint64_t array : 8;    // its place in Sample::arrays
  uint64_t sectors : 4;  // a bit for each
  uint64_t is_partial : 1;
  // An atomic goes to a sector again and again, until the lanes that share an address are served.
  uint64_t most_repeats : 5, all_repeats : 5;  // for one sector, and for all four

  int rounds() const { return 1 + most_repeats; }
  int packets() const { return std::popcount(unsigned(sectors)) + all_repeats; }
};

struct Request {
  uint32_t first_line = 0, lines = 0;
  int32_t only_word = -1;                 // of shared memory, if all its lanes go to one
  uint32_t bytes = 0;                     // that its lanes ask for, each address once
  uint16_t passes = 0, ideal_passes = 0;  // through the banks of L1 and shared memory
  Space space = Space::kShared;
};

struct TraceEvent {
  uint32_t op : 26, lanes : 6;
  uint32_t detail;  // its request, from 1, or its gate
};

struct WarpTrace {
  std::vector<TraceEvent> events;
  uint64_t length = 0;  // which is more than that if it was cut short
};

// One use of a barrier, or one phase of an mbarrier.
struct Gate {
  enum Sort : uint8_t { kBlock, kCluster, kMbarrier, kGrid } sort;
  uint32_t arrivals = 0;
};

struct BlockTrace {
  uint64_t number;
  bool is_typical;  // and not picked for lying at an end of the grid
  std::vector<WarpTrace> warps;
  std::vector<Request> requests = {{}};
  std::vector<Line> lines;
  std::vector<Gate> gates;

  uint64_t length() const;
  uint64_t depth() const;  // the length of its longest warp
  uint64_t size() const;   // what it costs to make or to replay
};

struct BlockSize {
  uint64_t number;
  double length, depth;
};

struct Sample {
  Ops ops;
  std::vector<CarvedArray> arrays;
  std::vector<BlockTrace> blocks;
  std::vector<BlockSize> sizes;  // of all that were traced, kept or not
  BlockSize mean = {};           // over the grid, as far as those tell
  bool is_searched = false;      // for long blocks
  size_t most_events = 0;        // that a block's trace keeps
  bool is_whole = false;         // every block has run, in order, though few may have been traced
  bool has_skipped_waits = false;
  const char* ticket_counter = nullptr;
  uint64_t first_ticket = 0;

  const BlockTrace& deepest() const;
  double weight_of(const BlockTrace& block) const;  // in the mean over the grid

  // Calls visit(op, request, line) for those of global memory.
  template <class Visitor>
  void for_each_line(const BlockTrace& block, Visitor visit) const {
    for (const WarpTrace& warp : block.warps) {
      for (const TraceEvent& event : warp.events) {
        if (event.op <= kAwaitOp || !event.detail) continue;
        const Request& request = block.requests[event.detail];
        for (uint32_t each = 0; request.space == Space::kGlobal && each < request.lines; each++) {
          visit(ops.all[event.op], request, block.lines[request.first_line + each]);
        }
      }
    }
  }
};

}  // namespace sim
