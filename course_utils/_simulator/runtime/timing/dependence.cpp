#include "timing/dependence.h"

#include <algorithm>
#include <map>
#include <span>

#include "memory/unfilled.h"
#include "report/fault.h"

namespace sim {
namespace {

constexpr size_t kMostFollowed = 1 << 18;  // events of a block

// Floats that were never computed may change which way a short branch goes, but seldom how much
// work there is. So a branch is in doubt only if it comes from them by integers alone.
enum Mark : uint8_t {
  kLoaded = 1,
  kUnfinished = 2,
  kUnfinishedInteger = 4,
  kCounted = 8,
  kLoadedInteger = 16,
  kOneWord = 32,  // the same for all lanes, and mixed with nothing but constants since
  kFlag = 64,     // it comes from a comparison of such a word, which was unfinished
};

std::set<std::pair<uintptr_t, uintptr_t>> unfinished;  // from, and up to

class Follower {
 public:
  Follower(const Sample& sample, const BlockTrace& block) : sample_(sample), block_(block) {
    for (const CarvedArray& array : sample.arrays) {
      const bool is_stale = is_unfinished(array.allocation.begin, array.allocation.bytes);
      of_arrays_.push_back(kLoaded | kLoadedInteger |
                           (is_stale ? kUnfinished | kUnfinishedInteger : 0));
    }
  }

  void follow(const WarpTrace& warp) {
    std::vector<uint8_t> marks(sample_.ops.slots);
    const size_t count = std::min(warp.events.size(), kMostFollowed / block_.warps.size());
    unsigned counts = 0;
    for (const TraceEvent& event : std::span(warp.events).first(count)) {
      if (event.op <= kAwaitOp) continue;
      const Op& op = sample_.ops.all[event.op];
      uint8_t mark = 0;
      for (const uint32_t source : op.sources) mark |= marks[source];
      if (op.sources.size() != 1) mark &= ~kOneWord;
      if (mark & kOneWord && mark & kUnfinishedInteger && Spelling{op.in->name}.is({"setp"})) {
        mark = (mark & ~(kOneWord | kUnfinished | kUnfinishedInteger)) | kFlag;
      }
      if (op.kind == Kind::kBranch && mark & kFlag && !found.flag) found.flag = op.in;
      if (op.kind == Kind::kBranch && mark & kUnfinishedInteger) found.doubt = op.in;
      if (op.kind == Kind::kBranch && mark & kUnfinished) found.branch = op.in;
      if (event.detail) mark = access(op, event, mark & ~kOneWord, marks);
      if (op.is_floating) mark &= ~(kUnfinishedInteger | kCounted | kLoadedInteger | kFlag);
      const bool is_by_float = (mark & (kLoaded | kUnfinished)) == kLoaded && !op.skips_slow_path;
      found.loops_by_data |=
          op.bounds_loop && (mark & kLoadedInteger || is_by_float) && !op.in->wait;
      counts += op.kind == Kind::kAtomic && mark & kCounted;
      leaves_loop_by_count_ |= op.kind == Kind::kBranch && op.is_in_loop && mark & kCounted;
      for (const uint32_t result : op.results) marks[result] = mark;
    }
    found.takes_work_from_counter |= leaves_loop_by_count_ && found.takes_ticket && counts > 2;
  }

  Dependence found;

 private:
  uint8_t access(const Op& op, TraceEvent event, uint8_t of_sources,
                 const std::vector<uint8_t>& marks) {
    const Request& request = block_.requests[event.detail];
    const uint8_t of_address = op.address < 0 ? 0 : marks[op.address];
    if (of_address & kUnfinished) found.doubt = op.in;
    if (of_address & kFlag && !found.flag) found.flag = op.in;
    if (request.space != Space::kGlobal) {
      const bool is_plain = op.kind == Kind::kStore && request.only_word >= 0;
      if (is_plain) of_words_[request.only_word] = of_sources;
      if (op.kind != Kind::kLoad) on_chip_ |= of_sources & ~kCounted;
      return of_words_.contains(request.only_word) ? of_words_[request.only_word] : on_chip_;
    }
    const uint32_t array = block_.lines[request.first_line].array;
    if (op.swaps || (op.is_in_loop && Spelling{op.in->name}.has({"cas"}))) found.retries = op.in;
    // A bulk copy moves a whole run of lines, wherever that starts.
    if (of_address & kLoaded && op.kind != Kind::kBulkLoad) found.gathered.insert(array);
    found.takes_ticket |= op.kind == Kind::kLoad && of_address & kCounted;
    if (op.kind == Kind::kAsyncCopy || op.kind == Kind::kBulkLoad) on_chip_ |= of_arrays_[array];
    if (op.in->wait) return 0;  // whatever it finds, the other blocks are taken to keep pace
    if (op.kind == Kind::kAtomic && op.in->is_result_used) return kCounted;
    return of_arrays_[array] | (event.lanes > 1 && request.bytes <= 4 ? kOneWord : 0);
  }

  const Sample& sample_;
  const BlockTrace& block_;
  std::vector<uint8_t> of_arrays_;
  uint8_t on_chip_ = 0;                  // of all that shared and local memory hold
  std::map<int32_t, uint8_t> of_words_;  // and of those that one thread has written for all
  bool leaves_loop_by_count_ = false;
};

}  // namespace

Dependence dependence_of(const Sample& sample, const BlockTrace& block) {
  Follower follower(sample, block);
  for (const WarpTrace& warp : block.warps) follower.follow(warp);
  follower.follow(block.warps[0]);  // now that it is known what the others left in shared memory
  return follower.found;
}

bool is_unfinished(uintptr_t begin, size_t bytes) {
  return is_too_large_to_fill(bytes) || std::ranges::any_of(unfinished, [=](const auto& range) {
           return begin < range.second && range.first < begin + bytes;
         });
}

void mark_unfinished(const Array& array) {
  unfinished.emplace(array.begin, array.begin + array.bytes);
}
void forget_unfinished() { unfinished.clear(); }

SIM_EXPORT void sim_mark_unfinished(uintptr_t begin, size_t bytes) {
  mark_unfinished({"", begin, bytes});
}
SIM_EXPORT void sim_forget_unfinished(uintptr_t begin, size_t bytes) {
  unfinished.erase(unfinished.lower_bound({begin, 0}), unfinished.lower_bound({begin + bytes, 0}));
}
SIM_EXPORT bool sim_is_unfinished(uintptr_t begin, size_t bytes) {
  return is_unfinished(begin, bytes);
}

}  // namespace sim
