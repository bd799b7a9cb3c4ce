#include "checks/history.h"

#include <stdlib.h>

#include <bit>

#include "machine/card.h"
#include "memory/addresses.h"

namespace sim {
namespace {

constexpr int kBitsOfShortestLimit = 6;

}  // namespace

History::History(const Array& array, bool is_shared)
    : is_shared(is_shared),
      starts_unwritten(is_shared && (array.begin & kSharedOffset) >= kSharedBytesOfDriver),
      bytes_(array.bytes),
      skew_(array.begin % 16) {
  rebuild(bytes_, piece_bits);
}

void History::cover(size_t bytes) {
  if (bytes > bytes_) rebuild(bytes, piece_bits);
}

void History::expect(const Site& site) {
  operations |= bit_of(site.operation);
  has_narrow_scopes |= site.scope != Scope::kDevice && (!is_shared || cluster_size() > 1);
}

// The pages come from calloc untouched, so an array that is only read pays nothing for its writes.
void History::rebuild(size_t bytes, int bits) {
  const size_t copies = is_shared ? cluster.blocks.size() : 1, count = ((bytes + 16) >> bits) + 1;
  Memory memory = {calloc(copies * count, sizeof(Stamp) + sizeof(Use)), free};
  if (!memory) throw std::bad_alloc();
  Use* new_uses = static_cast<Use*>(memory.get());
  Stamp* new_writes = reinterpret_cast<Stamp*>(new_uses + copies * count);
  const size_t parts = size_t(1) << (piece_bits - bits);
  for (size_t old = 0; is_used && old < copies * pieces_in_copy_; old++) {
    if (!writes[old].site && !uses[old].site) continue;
    const std::vector<Use> list = list_from(uses[old]);
    clear(uses[old]);
    const size_t first = old % pieces_in_copy_ * parts;
    for (size_t piece = first; piece < std::min(first + parts, count); piece++) {
      new_writes[old / pieces_in_copy_ * count + piece] = writes[old];
      assign(new_uses[old / pieces_in_copy_ * count + piece], list);
    }
  }
  memory_ = std::move(memory);
  std::tie(uses, writes, bytes_, piece_bits) = std::tuple(new_uses, new_writes, bytes, bits);
  pieces_in_copy_ = count;
}

uint32_t History::pool(Use use, int bits_of_limit) {
  if (use.warp < first_pooled_warp_) use.older = 0;
  const Pooled& rest = pool_[use.older];
  const Pooled pooled = {use, rest.length + 1,
                         Operations(rest.operations | bit_of(Operation(use.operation))),
                         uint8_t(std::max<int>(rest.bits_of_limit, bits_of_limit))};
  if (!first_free_) {
    pool_.push_back(pooled);
    return pool_.size() - 1;
  }
  const uint32_t place = std::exchange(first_free_, pool_[first_free_].use.older);
  pool_[place] = pooled;
  return place;
}

std::vector<Use> History::list_from(const Use& newest) const {
  std::vector<Use> list;
  if (!is_set(newest)) return list;
  for (const Use* use = &newest; use; use = older_than(*use, Operations(~0))) list.push_back(*use);
  return list;
}

void History::assign(Use& newest, const std::vector<Use>& list) {
  const int bits = std::max<int>(std::bit_width(list.size()) + 1, kBitsOfShortestLimit);
  for (auto use = list.rbegin(); use != list.rend(); ++use) {
    const uint32_t older = newest.site ? pool(newest, bits) : 0;
    newest = *use;
    newest.older = older;
  }
}

void History::clear(Use& newest) {
  const bool has_list = is_set(newest) && newest.warp >= first_pooled_warp_;
  for (uint32_t place = has_list ? newest.older : 0; place;) {
    place = std::exchange(pool_[place].use.older, std::exchange(first_free_, place));
  }
  newest = {};
}

// Drops the uses that the newest makes needless, and those that a warp has repeated since.
void History::thin(Use& newest, Thread thread) {
  std::vector<Use> kept;
  std::map<std::tuple<unsigned, unsigned, bool>, Lanes> repeated;
  for (Use use : list_from(newest)) {
    Lanes& newer = repeated[{unsigned(use.warp), unsigned(use.operation), bool(use.observes)}];
    use.lanes &= ~std::exchange(newer, newer | use.lanes);
    if (kept.empty() || (use.lanes && !replaces(kept[0], thread, use))) kept.push_back(use);
  }
  clear(newest);
  assign(newest, kept);
}

void History::add(Use& newest, Use use, Thread thread) {
  if (!is_set(newest)) {
    newest = use;
    return;
  }
  // Whatever races with this use races with that one, so a write need only find one of them.
  const bool is_settled = !is_shared && newest.warp < first_audible_warp();
  if (is_settled && newest.operation == use.operation && !use.observes) return;
  if (newest.warp == use.warp && newest.site == use.site && newest.time == use.time &&
      !(use.observes && !is_read(Operation(use.operation)))) {
    newest.lanes |= use.lanes;
    return;
  }
  const unsigned first_warp = cluster.first_thread / 32;
  const bool has_only_reads =
      !(operations & ~(bit_of(Operation::kRead) | bit_of(Operation::kWrite)));
  if (first_pooled_warp_ != first_warp &&
      (is_shared || (has_only_reads && first_audible_warp() == first_warp))) {
    pool_.resize(1);
    first_free_ = 0;
    first_pooled_warp_ = first_warp;
  }
  if (replaces(use, thread, newest)) {
    use.older = newest.warp < first_pooled_warp_ ? 0 : newest.older;
    newest = use;
    return;
  }
  use.older = pool(newest, kBitsOfShortestLimit);
  newest = use;
  if (pool_[use.older].length >> pool_[use.older].bits_of_limit) thin(newest, thread);
}

}  // namespace sim
