// The machine instructions that stand for each PTX instruction, counted in nvdisasm's listings.
#include <stdio.h>

#include <algorithm>

#include "timing/calibration.h"
#include "tracing/op.h"

namespace sim {
namespace {

constexpr double kMultipliesOfMma = 16 * 8 * 16;

Op plain(float issues) { return {.issues = issues, .latency = float(measured("alu_latency"))}; }

Op piped(Pipe pipe, const char* cycles, const char* latency, float count = 1) {
  return {.pipe = pipe,
          .issues = count,
          .latency = float(measured(latency)),
          .busy = count * float(measured(cycles))};
}

Op logic(float count = 1) { return piped(Pipe::kLogic, "integer_cycles", "alu_latency", count); }
Op special(float count = 1) {
  return piped(Pipe::kSpecial, "special_cycles", "special_latency", count);
}
Op in_double(float count = 1) {
  return piped(Pipe::kDouble, "double_cycles", "double_latency", count);
}

// With more instructions around it, so many of them one after another.
Op among(Op op, int others, int in_chain) {
  op.issues += others;
  op.latency += in_chain * measured("alu_latency");
  return op;
}

// A correctly rounded result has a slow path for odd values, and the test for that is a branch.
Op exactly_rounded(Op op) {
  op.ends_region = op.is_division = true;
  return op;
}

Op price_function(Spelling spelling) {
  if (spelling.has({"f64"})) {
    return spelling.has({"ftz"}) ? special() : exactly_rounded(among(in_double(8), 12, 18));
  }
  if (!spelling.has({"approx", "full"})) return exactly_rounded(among(special(), 9, 6));
  const bool scales = !spelling.has({"ftz"}) && !spelling.is({"sin", "cos", "tanh"});
  const int others = 3 * scales + spelling.is({"sin", "cos", "div"});
  return among(special(spelling.has({"f16x2", "bf16x2"}) ? 2 : 1), others, others);
}

Op price_integer_division(Spelling spelling, bool has_reciprocal) {
  Op op = spelling.has({"s64", "u64"}) ? among(special(3), 82, 50)
          : has_reciprocal             ? among(logic(6), 5, 9)
                                       : among(special(3), 20, 24);
  op.is_division = true;
  return op;
}

Op price_conversion(Spelling spelling) {
  const std::string_view name = spelling.name;
  const bool rounds_to_whole = spelling.has({"rni", "rzi", "rmi", "rpi"});
  if (spelling.has({"f64"})) {
    return piped(Pipe::kSpecial, "double_convert_cycles", "convert_latency");
  }
  if (rounds_to_whole) return piped(Pipe::kSpecial, "convert_cycles", "convert_latency");
  if (name.ends_with(".f32.f32")) return {};  // a saturation, which is a modifier
  if (name.ends_with(".f32")) return piped(Pipe::kLogic, "pack_cycles", "alu_latency");
  if (name.ends_with(".f16")) return plain(1);
  return spelling.has({"f32", "f16", "bf16", "s16", "s8", "sat"}) ? logic() : Op{};
}

Op price_product(Spelling spelling) {
  int m = 0, n = 0, k = 0;
  const size_t shape = spelling.name.find_first_of("0123456789");
  sscanf(spelling.name.data() + std::min(shape, spelling.name.size()), "%dn%dk%d", &m, &n, &k);
  const bool is_wide = spelling.has({"tf32"}),
             is_narrow = spelling.has({"s8", "u8", "e4m3", "e5m2"});
  const double element_bytes = spelling.has({"f64"}) ? 16 : is_wide ? 4 : is_narrow ? 1 : 2;
  const float count = m * n * k * element_bytes / 2 / kMultipliesOfMma;
  if (spelling.opcode() != "wgmma") {
    return piped(Pipe::kTensor, is_wide ? "mma_tf32_cycles" : "mma_cycles", "mma_latency", count);
  }
  Op op = piped(Pipe::kTensor, "wgmma_cycles", "wgmma_latency", count / 4);
  op.kind = Kind::kProduct;
  op.issues = 3;  // it takes its descriptors from uniform registers
  op.shared_bytes = n * k * element_bytes / 4;
  return op;
}

Op price_arithmetic(Spelling spelling, bool has_reciprocal) {
  const bool is_half = spelling.has({"f16", "f16x2", "bf16", "bf16x2"});
  const bool is_floating = is_half || spelling.has({"f32", "f64"});
  const int words = spelling.has({"b64", "s64", "u64", "f64"}) ? 2 : 1;
  const bool is_sum = spelling.is({"add", "sub", "addc", "subc", "neg"});
  const bool is_product = spelling.is({"mul", "mad", "fma", "madc", "mul24", "mad24"});

  if (spelling.is({"mov", "cvta"}) || (is_floating && spelling.is({"neg", "abs"}))) return {};
  if (spelling.is({"cvt"})) return price_conversion(spelling);
  if (spelling.is({"div", "rem"}) && !is_floating) {
    return price_integer_division(spelling, has_reciprocal);
  }
  if (spelling.is({"div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"})) {
    return price_function(spelling);
  }
  if (spelling.is({"popc", "clz", "bfind", "brev"})) return special(words);
  if (spelling.has({"f64"}) && !spelling.is({"selp", "copysign"})) return in_double();
  if (is_half && (is_sum || is_product))
    return piped(Pipe::kMultiply, "half_cycles", "alu_latency");
  if (is_sum || (is_product && is_floating)) return plain(words);
  if (is_product && spelling.has({"wide", "hi"})) {
    return piped(Pipe::kMultiply, "wide_multiply_cycles", "alu_latency", words * words);
  }
  if (is_product) return piped(Pipe::kMultiply, "multiply_cycles", "alu_latency", words * words);
  if (spelling.has({"pred"})) return {};  // the comparison before it does that too
  return logic(words);
}

Op of_kind(Kind kind, bool ends_region = false) {
  return {.kind = kind, .issues = 1, .ends_region = ends_region};
}

Op price_copy(const Instruction& in, Spelling spelling) {
  if (spelling.has({"commit_group"})) return of_kind(Kind::kCommitCopies);
  if (spelling.has({"mbarrier"})) return of_kind(Kind::kArriveAfterCopies);
  if (spelling.has({"wait_group", "wait_all"})) {
    Op op = of_kind(Kind::kAwaitCopies, true);
    op.pending_groups = in.offset;
    return op;
  }
  if (spelling.has({"prefetch"})) return plain(1);
  Op op = of_kind(!spelling.has({"bulk"})        ? Kind::kAsyncCopy
                  : spelling.has({"bulk_group"}) ? Kind::kBulkStore
                                                 : Kind::kBulkLoad);
  op.skips_l1 = !spelling.has({"ca"});
  return op;
}

Op price_access(const Instruction& in, Spelling spelling) {
  // Most parameters are operands of the instructions that use them.
  const bool is_at_fixed_place = !in.operands.empty() && in.operands.back().is_constant;
  if (spelling.has({"param"}) || (spelling.has({"const"}) && is_at_fixed_place)) return plain(0.5);
  Op op = of_kind(spelling.is({"atom", "red"})                                 ? Kind::kAtomic
                  : spelling.is({"st", "stmatrix"}) || spelling.has({"store"}) ? Kind::kStore
                                                                               : Kind::kLoad);
  op.is_read_only = spelling.has({"nc", "const"});
  op.skips_l1 = spelling.has({"cg", "cv", "volatile", "relaxed", "acquire", "L1::no_allocate"});
  if (spelling.is({"wmma"})) op.issues = 2;
  return op;
}

Op price_any(const Instruction& in, Spelling spelling, bool has_reciprocal) {
  if (spelling.name.empty()) return {};  // a jump that only puts the blocks in order
  if (in.role == Role::kBranch || in.role == Role::kReturn || spelling.is({"call"})) {
    Op op = of_kind(Kind::kBranch, in.is_guarded || spelling.opcode() != "bra");
    op.latency = measured("branch_latency");
    return op;
  }
  if (spelling.is({"mma"}) || spelling.has({"mma", "mma_async"})) return price_product(spelling);
  if (spelling.is({"ld", "ldu", "st", "atom", "red", "ldmatrix", "stmatrix", "wmma"})) {
    return price_access(in, spelling);
  }
  if (spelling.is({"cp"})) return price_copy(in, spelling);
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
  return price_arithmetic(spelling, has_reciprocal);
}

}  // namespace

bool Spelling::is(std::initializer_list<std::string_view> opcodes) const {
  return std::ranges::count(opcodes, opcode());
}

bool Spelling::has(std::initializer_list<std::string_view> modifiers) const {
  for (size_t dot = name.find('.'), next; dot != name.npos; dot = next) {
    next = name.find('.', dot + 1);
    if (std::ranges::count(modifiers, name.substr(dot + 1, next - dot - 1))) return true;
  }
  return false;
}

Op price(const Instruction& in, bool has_reciprocal) {
  const Spelling spelling = {in.name};
  Op op = price_any(in, spelling, has_reciprocal);
  op.is_double = op.kind == Kind::kArithmetic && op.issues && spelling.has({"f64"});
  op.is_floating = spelling.has({"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"});
  return op;
}

}  // namespace sim
