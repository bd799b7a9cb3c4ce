// The course of a wgmma. Its sums are worked out at once, but for each warp it is unfinished, and
// goes on reading its operands, until that warp has committed it and waited for it.
#pragma once

#include "checks/warpgroups.h"
#include "memory/site.h"

namespace sim {

// products.cpp
void fence_products(const Instruction& in, Step& step);
void start_product(const Instruction& in, Step& step);
void commit_products(const Instruction& in, Step& step);
void wait_for_products(const Instruction& in,
                       Step& step);  // for all but the newest `offset` groups
void check_product_has_finished(unsigned warpgroup, unsigned product, const Site& write,
                                Thread writer, size_t offset);

// product_sums.cpp
void watch_sums(const Instruction& in, const Step& step);  // before any instruction is executed
void claim_sums(const Instruction& in, const Step& step, const Warpgroup& group);

// product_operands.cpp. False if it has found unwritten memory, and parked the step.
bool read_operand(const Instruction& in, Step& step, const Warpgroup& group, bool is_b,
                  uint64_t descriptor);
[[noreturn]] void report_unwritten_operand(const Site& site, Warp& warp, size_t offset);

}  // namespace sim
