// Decodes wgmma and setmaxnreg.
#include "checks/products.h"
#include "instructions/operands.h"
#include "matrices/warpgroup_product.h"

namespace sim {
namespace {

Execute decode_of_warpgroup(Decoder& decoder) {
  Instruction& in = decoder.instruction;
  if (!decoder.take("sync") || !decoder.take("aligned")) decoder.refuse();
  in.role = Role::kEffect;
  if (decoder.opcode() == "setmaxnreg") {
    in.mode = decoder.take_one_of({"dec", "inc"}) == 1;
    in.offset = take_number(decoder, 0);
    return decoder.take("u32") ? set_registers : nullptr;
  }
  switch (decoder.take_one_of({"mma_async", "fence", "commit_group", "wait_group"})) {
    case 0:
      decode_product(decoder);
      return start_product;
    case 1:
      return fence_products;
    case 2:
      return commit_products;
    case 3:
      in.offset = take_number(decoder, 0);
      return wait_for_products;
    default:
      return nullptr;
  }
}

const Family kOfWarpgroups = {{"wgmma", "setmaxnreg"}, decode_of_warpgroup};

}  // namespace
}  // namespace sim
