// Each PTX instruction's kind, and how long its result takes.
#include <stdio.h>

#include <algorithm>

#include "timing/calibration.h"
#include "tracing/op.h"

namespace sim {
namespace {

constexpr double kMultipliesOfMma = 16 * 8 * 16;

// The chains of plain instructions around the others were counted in nvdisasm's listings.
Op taking(const char* latency, int plain_in_chain = 0) {
  return {.latency = float(measured(latency) + plain_in_chain * measured("alu_latency"))};
}

// A correctly rounded result has a slow path for odd values, and the test for that is a branch.
Op function_op(Spelling spelling) {
  if (spelling.has({"approx", "full"}) && (spelling.has({"ftz"}) || !spelling.has({"f64"}))) {
    const bool scales = !spelling.has({"ftz"}) && !spelling.is({"sin", "cos", "tanh"});
    return taking("special_latency", 4 * scales + spelling.is({"sin", "cos", "div"}));
  }
  Op op = taking(spelling.has({"f64"}) ? "double_division_latency" : "division_latency");
  op.ends_region = op.is_division = true;
  return op;
}

Op product_op(const Instruction& in, Spelling spelling) {
  int m = 0, n = 0, k = 0;
  const size_t shape = spelling.name.find_first_of("0123456789");
  sscanf(spelling.name.data() + std::min(shape, spelling.name.size()), "%dn%dk%d", &m, &n, &k);
  const bool is_wide = spelling.has({"tf32"});
  const bool is_narrow = spelling.has({"s8", "u8", "e4m3", "e5m2"});
  const double element_bytes = spelling.has({"f64"}) ? 16 : is_wide ? 4 : is_narrow ? 1 : 2;
  Op op = taking("mma_latency");
  op.multiplications = m * n * k * element_bytes / 2 / kMultipliesOfMma;
  const char* cycles = is_wide ? "mma_tf32_cycles" : "mma_cycles";
  if (spelling.opcode() == "wgmma") {
    cycles = "wgmma_cycles";
    op.kind = Kind::kProduct;
    op.multiplications /= 4;  // for each warp, as are the bytes that it reads
    const bool reads_a = in.operands.end()[-3].width != Width::kWord;
    op.l1_cycles = (n + reads_a * m) * k * element_bytes / 4 / 128;
  }
  op.busy[int(Pipe::kTensor)] = op.multiplications * measured(cycles);
  return op;
}

Op arithmetic_op(Spelling spelling) {
  const bool is_floating = spelling.has({"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"});
  if (spelling.is({"div", "rem"}) && !is_floating) {
    Op op = taking("special_latency", spelling.has({"s64", "u64"}) ? 60 : 20);
    op.is_division = true;
    return op;
  }
  if (spelling.is({"div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"})) {
    return function_op(spelling);
  }
  if (spelling.is({"popc", "clz", "bfind", "brev"})) return taking("special_latency");
  if (spelling.is({"cvt"}) && spelling.has({"f64", "rni", "rzi", "rmi", "rpi"})) {
    return taking("convert_latency");
  }
  return taking(spelling.has({"f64"}) && !spelling.is({"mov"}) ? "double_latency" : "alu_latency");
}

Op of_kind(Kind kind, bool ends_region = false) {
  return {.kind = kind, .ends_region = ends_region};
}

Op copy_op(const Instruction& in, Spelling spelling) {
  if (spelling.has({"commit_group"})) return of_kind(Kind::kCommitCopies);
  if (spelling.has({"mbarrier"})) return of_kind(Kind::kArriveAfterCopies);
  if (spelling.has({"wait_group", "wait_all"})) {
    Op op = of_kind(Kind::kAwaitCopies, true);
    op.pending_groups = in.offset;
    return op;
  }
  if (spelling.has({"prefetch"})) return {};
  Op op = of_kind(!spelling.has({"bulk"})        ? Kind::kAsyncCopy
                  : spelling.has({"bulk_group"}) ? Kind::kBulkStore
                                                 : Kind::kBulkLoad);
  op.skips_l1 = !spelling.has({"ca"});
  return op;
}

Op access_op(const Instruction& in, Spelling spelling) {
  // Most parameters are operands of the instructions that use them.
  const bool is_at_fixed_place = !in.operands.empty() && in.operands.back().is_constant;
  if (spelling.has({"param"}) || (spelling.has({"const"}) && is_at_fixed_place)) return {};
  Op op = of_kind(spelling.is({"atom", "red"})                                 ? Kind::kAtomic
                  : spelling.is({"st", "stmatrix"}) || spelling.has({"store"}) ? Kind::kStore
                                                                               : Kind::kLoad);
  op.is_read_only = spelling.has({"nc", "const"});
  op.skips_l1 = spelling.has({"cg", "cv", "volatile", "relaxed", "acquire", "L1::no_allocate"});
  return op;
}

Op any_op(const Instruction& in, Spelling spelling) {
  if (spelling.name.empty()) return {};  // a jump that only puts the blocks in order
  if (in.role == Role::kBranch || in.role == Role::kReturn || spelling.is({"call"})) {
    Op op = of_kind(Kind::kBranch, in.is_guarded || spelling.opcode() != "bra");
    op.latency = measured("branch_latency") + measured("alu_latency");
    return op;
  }
  if (spelling.is({"mma"}) || spelling.has({"mma", "mma_async"})) return product_op(in, spelling);
  if (spelling.is({"ld", "ldu", "st", "atom", "red", "ldmatrix", "stmatrix", "wmma"})) {
    return access_op(in, spelling);
  }
  if (spelling.is({"cp"})) return copy_op(in, spelling);
  if (spelling.is({"match"}) && spelling.has({"any"}))
    return of_kind(Kind::kLoad);  // see trace_values
  if (spelling.is({"shfl", "redux", "match", "movmatrix"})) return of_kind(Kind::kShuffle);
  if (spelling.is({"wgmma"})) {
    if (spelling.has({"commit_group"})) return of_kind(Kind::kCommitProducts);
    Op op = of_kind(spelling.has({"fence"}) ? Kind::kArithmetic : Kind::kAwaitProducts, true);
    op.pending_groups = in.offset;
    return op;
  }
  if (spelling.is({"fence", "membar"}) && !spelling.has({"proxy", "cta", "mbarrier_init"})) {
    return of_kind(Kind::kFence, true);
  }
  if (spelling.is({"bar", "barrier", "mbarrier", "fence", "membar"})) {
    return of_kind(Kind::kArithmetic, true);
  }
  return arithmetic_op(spelling);
}

}  // namespace

Op op_of(const Instruction& in) {
  const Spelling spelling = {in.name};
  Op op = any_op(in, spelling);
  op.is_double = op.kind == Kind::kArithmetic && spelling.has({"f64"});
  op.is_floating = spelling.has({"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"});
  return op;
}

}  // namespace sim
