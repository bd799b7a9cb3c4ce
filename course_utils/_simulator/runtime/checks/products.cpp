#include "checks/products.h"

#include "machine/numbering.h"
#include "machine/services.h"
#include "matrices/warpgroup_product.h"
#include "report/fault.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

bool are_sums_watched() { return !sample && !grid.kernel->is_from_triton; }

uint64_t common_descriptor(const Warpgroup& group, const Operand& operand) {
  const uint64_t first = *group.steps[0].values<uint64_t>(operand);
  for (const Step& step : group.steps) {
    const uint64_t* descriptors = step.values<uint64_t>(operand);
    for (int lane = 0; lane < 32; lane++) {
      if (descriptors[lane] != first) report_other_arguments(group, {step.warp, lane});
    }
  }
  return first;
}

}  // namespace

void fence_products(const Instruction& in, Step& step) {
  Warpgroup& group = warpgroup_of(in, step);
  if (!meet_whole_warp(in, step)) return;
  group.of_warps[step.warp->rank % kWarpgroupWarps].fences++;
  if (!are_sums_watched()) return;
  step.frame->sums.resize(step.frame->registers.size());
  step.frame->is_watched = true;
}

void start_product(const Instruction& in, Step& step) {
  if (step.lanes == kAllLanes && are_sums_watched()) claim_sums(in, step, warpgroup_of(in, step));
  Warpgroup* group = meet_warpgroup(in, step);
  if (!group) return;
  const ProductOperands places = operands_of_product(in);
  const Lanes adds = group->steps[0].predicate(in.operands[places.add]) & 1 ? kAllLanes : 0;
  for (const Step& each : group->steps) {
    const Lanes others = each.predicate(in.operands[places.add]) ^ adds;
    if (others) report_other_arguments(*group, {each.warp, first_lane(others)});
  }
  group->products.push_back({&in, {kInFlight, kInFlight, kInFlight, kInFlight}});
  for (const int place : {places.a, places.b}) {
    if (place < 0 || sample) continue;
    const uint64_t descriptor = common_descriptor(*group, in.operands[place]);
    if (!read_operand(in, step, *group, place == places.b, descriptor)) return;
  }
  if (!skips_products()) multiply_for_warpgroup(in, group->steps, step.warp->block->shared.data());
  let_warpgroup_go(*group, step);
}

void commit_products(const Instruction& in, Step& step) {
  Warpgroup& group = warpgroup_of(in, step);
  if (!meet_whole_warp(in, step)) return;
  WarpProducts& warp = group.of_warps[step.warp->rank % kWarpgroupWarps];
  warp.committed = group.products.size();
  warp.group_ends.push_back(warp.committed);
}

void wait_for_products(const Instruction& in, Step& step) {
  Warpgroup& group = warpgroup_of(in, step);
  if (!meet_whole_warp(in, step)) return;
  const unsigned which = step.warp->rank % kWarpgroupWarps;
  WarpProducts& warp = group.of_warps[which];
  if (warp.committed < group.products.size()) {
    fault("missing commit", who(step) + " waits for its products, but has not committed the last",
          {group.products.back().in, "wgmma"}, {&in, "waits"});
  }
  for (; warp.group_ends.size() > size_t(in.offset); warp.group_ends.pop_front()) {
    while (warp.finished < warp.group_ends.front())
      group.products[warp.finished++].finished[which] = now;
  }
}

void check_product_has_finished(unsigned warpgroup, unsigned product_number, const Site& write,
                                Thread writer, size_t offset) {
  const Warpgroup& group = warpgroup_of(owner_of(write, *writer.warp), warpgroup);
  const Product& product = group.products[product_number - 1];
  for (unsigned which = 0; which < kWarpgroupWarps; which++) {
    const Time finished = product.finished[which];
    if (finished != kInFlight && comes_after_warp(writer, group.warps[which].number, finished))
      continue;
    fault(
        "operand overwritten",
        text("%s writes %s, and nothing says that warp %u has finished the wgmma that reads it",
             who(writer).c_str(), write.array.element_at(offset).c_str(), group.warps[which].rank),
        {product.in, "wgmma"}, {write.in, write.engine == Engine::kThread ? "write" : "copy"});
  }
}

}  // namespace sim
