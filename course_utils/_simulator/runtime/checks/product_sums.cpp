// Watches the registers that a wgmma adds to. nvcc copies them freely, and ptxas undoes that, so a
// mov only passes their marks on.
#include "checks/products.h"
#include "machine/numbering.h"
#include "matrices/warpgroup_product.h"
#include "report/fault.h"

namespace sim {
namespace {

const WarpProducts& products_of(const Warpgroup& group, const Step& step) {
  return group.of_warps[step.warp->rank % kWarpgroupWarps];
}

}  // namespace

void watch_sums(const Instruction& in, const Step& step) {
  SumMark* marks = step.frame->sums.data();
  if (in.execute == start_product) return;
  if (in.flow == Flow::kCopy) {
    const Operand &to = in.operands[0], &from = in.operands[1];
    marks[to.slot] = from.is_constant ? SumMark{} : marks[from.slot];
    return;
  }
  const Warpgroup& group = warpgroup_of(*step.warp->block, step.warp->rank / kWarpgroupWarps);
  const WarpProducts& warp = products_of(group, step);
  for (const Operand& operand : in.operands) {
    if (operand.is_constant) continue;
    SumMark& mark = marks[operand.slot];
    if (!operand.is_written && mark.product > warp.finished) {
      fault("sums in flight",
            text("%s reads sum %u of a wgmma that it has not waited for", who(step).c_str(),
                 mark.index),
            {group.products[mark.product - 1].in, "wgmma"}, {&in, "read"});
    }
    mark = {.fences = warp.fences};
  }
}

void claim_sums(const Instruction& in, const Step& step, const Warpgroup& group) {
  const WarpProducts& warp = products_of(group, step);
  if (step.frame->sums.empty()) {
    if (warp.fences) fault("unsupported", "A wgmma and its fence are in different functions");
    fault("missing fence",
          who(step) + " starts its first wgmma with no begin_products() before it");
  }
  const uint16_t count = operands_of_product(in).sums;
  for (uint16_t index = 0; index < count; index++) {
    const Operand& source = in.operands[count + index];
    const SumMark mark = source.is_constant ? SumMark{} : step.frame->sums[source.slot];
    if (mark.fences == warp.fences && !mark.product) {
      fault("missing fence",
            who(step) +
                " starts a wgmma on sums that it has touched since its last begin_products()");
    }
    if (mark.fences == warp.fences && mark.product > warp.finished && mark.count != count) {
      fault("missing fence",
            who(step) +
                " starts wgmmas of two shapes on the same sums, with no begin_products() between "
                "them",
            {group.products[mark.product - 1].in, "one"}, {&in, "other"});
    }
    const uint32_t product = group.products.size() + 1;
    step.frame->sums[in.operands[index].slot] = {product, index, count, warp.fences};
  }
}

}  // namespace sim
