// The course of a wgmma. Its sums are worked out at once, but for each warp it is unfinished, and
// goes on reading its operands, until that warp has committed it and waited for it.
#include "fault.h"
#include "tensor_cores.h"
#include "warpgroups.h"

namespace sim {
namespace {

int my_warp_in(const Warpgroup& group) { return (current - group.threads) / 32; }

void start_product(Warpgroup& group, uintptr_t code) {
  const GroupInstruction& wgmma = group.instruction;
  group.products.push_back({code, {kInFlight, kInFlight, kInFlight, kInFlight}});
  read_operand(group, wgmma.a, kRowsOfA, code);
  read_operand(group, wgmma.b, 2 * wgmma.count, code);
  multiply_matrices(wgmma, group.sums);
}

void fence_warp(LaneOperands* const*) { my_warpgroup("begin_products"); }

void commit_warp(LaneOperands* const*) {
  Warpgroup& group = my_warpgroup("commit_products");
  WarpProducts& warp = group.warps[my_warp_in(group)];
  warp.committed = group.products.size();
  warp.group_ends.push_back(warp.committed);
}

void finish_groups_of_warp(LaneOperands* const* lanes) {
  Warpgroup& group = my_warpgroup("wait_for_products");
  const int which = my_warp_in(group);
  WarpProducts& warp = group.warps[which];
  if (warp.committed < group.products.size()) {
    fault("missing commit", who() + " waits for its products, but has not committed the last",
          {group.products.back().code, "wgmma"}, {current->waiting_at, "waits"});
  }
  for (const unsigned pending = lanes[0]->a[0]; warp.group_ends.size() > pending;) {
    while (warp.finished < warp.group_ends.front()) {
      group.products[warp.finished++].finished[which] = now;
    }
    warp.group_ends.pop_front();
  }
}

}  // namespace

void begin_products() {
  execute_together({fence_warp}, CALLER);
  begin_watching_sums();
}

void wgmma(float* sums, int count, Matrix a, Matrix b, bool add) {
  if (count < 4 || count % 4 || 2 * count > kMostRowsOfB) {
    fault("unsupported", text("A wgmma has %d sums in each thread", count));
  }
  claim_sums(my_warpgroup("wgmma"), sums, count, CALLER);
  execute_as_warpgroup({"wgmma", count, add, a, b, sums}, start_product, CALLER);
}

void commit_products() { execute_together({commit_warp}, CALLER); }

void wait_for_products(int pending_groups) {
  execute_together({finish_groups_of_warp, {unsigned(pending_groups)}}, CALLER);
}

void check_product_has_finished(const Warpgroup& group, unsigned product_number, const Site& write,
                                size_t offset) {
  const Product& product = group.products[product_number - 1];
  for (int which = 0; which < kWarpgroupWarps; which++) {
    const Time finished = product.finished[which];
    if (finished != kInFlight && comes_after(*current, group.warp(which), finished)) continue;
    fault("operand overwritten",
          text("%s writes %s, and nothing says that warp %u has finished the wgmma that reads it",
               who().c_str(), write.array.element_at(offset).c_str(),
               group.number * kWarpgroupWarps + which),
          {product.code, "wgmma"},
          {write.code, write.engine == Engine::kThread ? "write" : "copy"});
  }
}

}  // namespace sim
