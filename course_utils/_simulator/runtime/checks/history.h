// The recent accesses to an array: for each piece, its last write and whoever has used it since.
// A piece is as wide as the narrowest access so far. Shared memory has one copy for each block.
#pragma once

#include "checks/order.h"
#include "memory/site.h"

namespace sim {

constexpr int kThreadBits = 64 - kSiteBits - kTimeBits;

// Who made a write, where and when. All zeros for none.
struct Stamp {
  uint64_t site : kSiteBits, time : kTimeBits, thread : kThreadBits;

  bool operator==(Stamp other) const {
    return __builtin_bit_cast(uint64_t, *this) == __builtin_bit_cast(uint64_t, other);
  }
};

// A read, an atomic update or a repeated write, by some lanes of a warp. The newest is the first.
struct Use {
  uint64_t site : kSiteBits, time : kTimeBits, warp : kThreadBits - 5;
  uint64_t operation : 4;
  uint64_t observes : 1;  // it has seen every strong write before it
  Lanes lanes;
  uint32_t older;  // in the History's pool, or 0
};

using Operations = uint16_t;  // a bit for each
constexpr Operations bit_of(Operation operation) { return 1 << int(operation); }

// What the copy engine and wgmma do with 16 bytes of shared memory. See chunks.h.
struct ChunkUse {
  unsigned copy;         // the number of the last bulk copy to it, or 0
  unsigned products[8];  // that of each warpgroup's last wgmma to read it, or 0
  uint8_t cleared_for;   // the warpgroups that are known to see its contents
  uint8_t barriers;      // which of its halves hold one
};

class History {
 public:
  History(const Array& array, bool is_shared);

  void cover(size_t bytes);  // a longer view may start at the same address
  void expect(const Site& site);
  void narrow_to(size_t bytes) {
    if (bytes < size_t(1) << piece_bits) rebuild(bytes_, __builtin_ctzll(bytes));
    is_used = true;
  }

  size_t piece_at(const Block& owner, size_t offset) const {
    return (is_shared ? owner.rank * pieces_in_copy_ : 0) + ((offset + skew_) >> piece_bits);
  }
  // Each block starts with shared memory of its own, so an earlier cluster's accesses are void.
  unsigned first_valid_thread() const { return is_shared ? cluster.first_thread : 0; }
  bool is_set(Stamp write) const { return write.site && write.thread >= first_valid_thread(); }
  bool is_set(const Use& use) const { return use.site && 32 * use.warp >= first_valid_thread(); }

  // Null if there is none, or if neither it nor any older one is of those operations.
  const Use* older_than(const Use& use, Operations among) const {
    if (!use.older || use.warp < first_pooled_warp_) return nullptr;
    return pool_[use.older].operations & among ? &pool_[use.older].use : nullptr;
  }
  void add(Use& newest, Use use, Thread thread);
  void clear(Use& newest);

  const bool is_shared, starts_unwritten;
  int piece_bits = 4;
  Operations operations = 0;  // of its sites
  bool is_used = false, has_narrow_scopes = false;
  Stamp* writes = nullptr;
  Use* uses = nullptr;
  ClusterState<std::vector<ChunkUse>> chunks;  // empty until a barrier, bulk copy or wgmma needs it

 private:
  struct Pooled {
    Use use;
    uint32_t length;        // of the list from here on
    Operations operations;  // likewise
    uint8_t bits_of_limit;  // at that length, the list is thinned
  };
  using Memory = std::unique_ptr<void, void (*)(void*)>;

  void rebuild(size_t bytes, int bits);
  uint32_t pool(Use use, int bits_of_limit);
  std::vector<Use> list_from(const Use& newest) const;
  void assign(Use& newest, const std::vector<Use>& list);
  void thin(Use& newest, Thread thread);

  size_t bytes_, skew_, pieces_in_copy_ = 0;
  Memory memory_ = {nullptr, free};
  std::vector<Pooled> pool_ = {{}};
  uint32_t first_free_ = 0;
  unsigned first_pooled_warp_ = 0;
};

// Nothing can come after the accesses of the warps below this, whose clusters never signalled.
unsigned first_audible_warp();

// Whether every access that races with `old` would race with the thread's `use` too.
inline bool replaces(const Use& use, Thread thread, const Use& old) {
  if (old.operation != use.operation || old.observes > use.observes) return false;
  if (old.warp == use.warp && !(old.lanes & ~use.lanes)) return true;
  const bool is_over = Operation(old.operation) != Operation::kBulkRead;
  return is_over && lanes_before(thread, old.warp, old.lanes, old.time) == old.lanes;
}

}  // namespace sim
