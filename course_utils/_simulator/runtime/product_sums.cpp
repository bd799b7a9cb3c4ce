// Watches the registers that a wgmma adds to. Here they are an array on their thread's stack.
#include <algorithm>

#include "fault.h"
#include "warpgroups.h"

namespace sim {

struct SumsWatch {
  struct Claim {
    uintptr_t begin, end;
    unsigned product, fence;  // the last wgmma on them, and the last fence before that
  };

  const Warpgroup* group;
  const WarpProducts* warp;
  unsigned fences = 0;
  std::vector<Claim> claims;
  // For each word of the stack, how many fences had passed when it was last touched. Which words
  // are sums shows only at the wgmma.
  std::vector<unsigned> touched;
};

namespace {

std::deque<SumsWatch> sums_watches;

// Those of SumsWatch::touched, as a range.
std::pair<unsigned*, unsigned*> words_of(SumsWatch& watch, uintptr_t begin, size_t bytes) {
  const size_t deepest = current->fiber->depth_of(begin) / 4;
  const size_t shallowest = current->fiber->depth_of(begin + bytes - 1) / 4;
  if (watch.touched.size() <= deepest) watch.touched.resize(deepest + 1);
  return {&watch.touched[shallowest], &watch.touched[deepest] + 1};
}

}  // namespace

void begin_watching_sums() {
  if (!current->sums) {
    const Warpgroup& group = my_warpgroup("begin_products");
    current->sums =
        &sums_watches.emplace_back(SumsWatch{&group, &group.warps[(current - group.threads) / 32]});
  }
  current->sums->fences++;
}

void claim_sums(const Warpgroup& group, float* sums, int count, uintptr_t code) {
  const uintptr_t begin = uintptr_t(sums), end = uintptr_t(sums + count);
  if (!current->fiber->owns(begin)) {
    fault("sums in memory", who() + " gives wgmma sums that are not a local array");
  }
  if (!current->sums) {
    fault("missing fence", who() + " starts its first wgmma with no begin_products() before it");
  }
  SumsWatch& watch = *current->sums;
  const SumsWatch::Claim mine = {begin, end, unsigned(group.products.size() + 1), watch.fences};
  auto& claims = watch.claims;
  const auto is_finished = [&](const auto& claim) { return claim.product <= watch.warp->finished; };
  claims.erase(std::remove_if(claims.begin(), claims.end(), is_finished), claims.end());
  for (SumsWatch::Claim& claim : claims) {
    if (claim.begin == begin && claim.end == end) {
      claim = mine;
      return;
    }
    if (claim.begin < end && begin < claim.end && claim.fence == watch.fences) {
      fault("missing fence",
            who() + " starts wgmmas of two shapes on the same sums, with no begin_products() " +
                "between them",
            {group.products[claim.product - 1].code, "one"}, {code, "other"});
    }
  }
  const auto [first, last] = words_of(watch, begin, end - begin);
  if (std::find(first, last, watch.fences) != last) {
    fault("missing fence",
          who() + " starts a wgmma on sums that it has touched since its last begin_products()");
  }
  claims.push_back(mine);
}

__attribute__((noinline)) void check_local_access(const Access& access) {
  SumsWatch& watch = *current->sums;
  for (const SumsWatch::Claim& claim : watch.claims) {
    if (claim.product <= watch.warp->finished) continue;
    if (access.address >= claim.end || access.address + access.bytes <= claim.begin) continue;
    fault("sums in flight",
          text("%s %s sum %zu of a wgmma that it has not waited for", who().c_str(),
               verb(access.operation),
               (std::max(access.address, claim.begin) - claim.begin) / sizeof(float)),
          {watch.group->products[claim.product - 1].code, "wgmma"},
          {access.code, access.operation == Operation::kRead ? "read" : "write"});
  }
  if (!current->fiber->owns(access.address + access.bytes - 1)) return;
  const auto [first, last] = words_of(watch, access.address, access.bytes);
  std::fill(first, last, watch.fences);
}

void forget_sums() { sums_watches.clear(); }

}  // namespace sim
