// The arithmetic of a wgmma, and where its operands lie. checks/ has the rules about when.
#pragma once

#include <stdint.h>

#include <vector>

#include "code/decoder.h"

namespace sim {

// Takes a wgmma.mma_async's shape, types and operands. It adds the sums as destinations, the sums
// again as sources, A (a descriptor or its registers), B's descriptor, and the predicate that says
// whether to add. The rest goes into the instruction's mode and offset.
void decode_product(Decoder& decoder);

struct ProductOperands {
  unsigned sums;  // registers in each thread, from operand 0 on
  int a, b, add;  // places among the operands. `a` is -1 if A is in registers.
};
ProductOperands operands_of_product(const Instruction& in);

// The 16-byte chunks of shared memory that A or B is read from, as offsets into the block's, in
// units of 16 bytes. The first is that of row 0.
void chunks_of_operand(const Instruction& in, bool is_b, uint64_t descriptor,
                       std::vector<uint32_t>& chunks);

// `shared` is the start of the block's shared memory. The caller has checked every chunk, and that
// the four warps agree on the descriptors and on whether to add.
void multiply_for_warpgroup(const Instruction& in, const Step (&warps)[4], const char* shared);

}  // namespace sim
