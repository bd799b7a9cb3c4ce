#include "checks/clock.h"

#include <algorithm>
#include <bit>

#include "machine/threads.h"

namespace sim {
namespace {

constexpr int kBranchBits = 4;

int bits_of_tree() {
  const int bits = std::bit_width(grid.blocks.volume() - 1);
  return (bits + kBranchBits - 1) / kBranchBits * kBranchBits;
}

const Knowledge* leaf_of(const Clock& clock, unsigned block) {
  const Knowledge* node = clock.get();
  for (int shift = bits_of_tree(); node && shift > 0;) {
    const unsigned branch = (block >> (shift -= kBranchBits)) % (1 << kBranchBits);
    node = branch < node->branches.size() ? node->branches[branch].get() : nullptr;
  }
  return node;
}

// Whether no value of `other` is above both its counterpart and `floor`.
bool covers(const std::vector<uint32_t>& mine, uint32_t floor, const std::vector<uint32_t>& other) {
  const size_t common = std::min(mine.size(), other.size());
  unsigned above = 0;
  for (size_t i = 0; i < common; i++) above |= other[i] > std::max(mine[i], floor);
  for (size_t i = common; i < other.size(); i++) above |= other[i] > floor;
  return !above;
}

bool covers(const Knowledge& a, const Knowledge& b) {
  return a.of_all >= b.of_all && covers(a.phases, 0, b.phases) &&
         covers(a.threads, a.of_all, b.threads);
}

std::vector<uint32_t> maxima(const std::vector<uint32_t>& a, const std::vector<uint32_t>& b) {
  if (a.size() < b.size()) return maxima(b, a);
  std::vector<uint32_t> larger = a;
  for (size_t i = 0; i < b.size(); i++) larger[i] = std::max(larger[i], b[i]);
  return larger;
}

Clock joined_leaves(const Clock& a, const Clock& b) {
  if (covers(*b, *a)) return b;
  if (covers(*a, *b)) return a;
  return std::make_shared<Knowledge>(Knowledge{{},
                                               std::max(a->of_all, b->of_all),
                                               maxima(a->threads, b->threads),
                                               maxima(a->phases, b->phases)});
}

}  // namespace

Clock clock_of_block(unsigned block, Knowledge leaf) {
  Clock node = std::make_shared<Knowledge>(std::move(leaf));
  for (int shift = 0; shift < bits_of_tree(); shift += kBranchBits) {
    std::vector<Clock> branches((block >> shift) % (1 << kBranchBits) + 1);
    branches.back() = std::move(node);
    node = std::make_shared<Knowledge>(Knowledge{std::move(branches)});
  }
  return node;
}

Clock joined(const Clock& a, const Clock& b) {
  if (!a || !b || a == b) return a ? a : b;
  if (a->branches.empty()) return joined_leaves(a, b);
  std::vector<Clock> branches = a->branches;
  branches.resize(std::max(branches.size(), b->branches.size()));
  for (size_t i = 0; i < b->branches.size(); i++) {
    if (branches[i] != b->branches[i]) branches[i] = joined(branches[i], b->branches[i]);
  }
  if (branches == b->branches) return b;
  if (branches == a->branches) return a;
  return std::make_shared<Knowledge>(Knowledge{std::move(branches)});
}

Lanes lanes_included(const Clock& clock, unsigned warp, Lanes lanes, Time time) {
  const Knowledge* leaf = leaf_of(clock, warp / grid.warps_per_block);
  if (!leaf) return 0;
  if (time <= leaf->of_all) return lanes;
  const size_t first = warp % grid.warps_per_block * 32;
  Lanes known = 0;
  if (first >= leaf->threads.size()) return 0;
  for (int lane : EachLane{lanes}) known |= Lanes(time <= leaf->threads[first + lane]) << lane;
  return known;
}

unsigned phases_included(const Clock& clock, unsigned block, unsigned barrier) {
  const Knowledge* leaf = leaf_of(clock, block);
  return leaf && barrier < leaf->phases.size() ? leaf->phases[barrier] : 0;
}

}  // namespace sim
