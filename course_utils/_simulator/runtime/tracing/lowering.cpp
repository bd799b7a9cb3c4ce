// What ptxas does across instructions: it fuses, predicates, unrolls, and merges shared accesses.
#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "code/analysis.h"
#include "tracing/op.h"

namespace sim {
namespace {

constexpr float kMostPredicated = 12, kMostUnrolled = 56;  // instructions
constexpr int kUnrolling = 4;

class Lowering {
 public:
  Lowering(const Routine& routine, std::span<Op> ops) : routine_(routine), ops_(ops) {}

  void run(uint32_t first_slot) {
    find_loops();
    price_all();
    for (const BasicBlock& block : basic_blocks(code_)) {
      fuse(block);
      find_neighbours(block);
    }
    for (size_t place = 0; place < code_.size(); place++) list_slots(place, first_slot);
    for (size_t place = code_.size(); place-- > 0;) predicate(place, first_slot);
    for (const auto& [begin, end] : loops_) unroll(begin, end);
  }

 private:
  const Routine& routine_;
  const std::vector<Instruction>& code_ = routine_.code;
  std::span<Op> ops_;
  std::vector<std::pair<size_t, size_t>> loops_;  // an inner one before those around it

  Spelling spelling(size_t place) const { return {code_[place].name}; }

  void find_loops() {
    for (size_t place = 0; place < code_.size(); place++) {
      const std::vector<uint32_t>& targets = code_[place].targets;
      if (targets.size() == 1 && targets[0] <= place) loops_.push_back({targets[0], place + 1});
    }
  }

  std::vector<size_t> writers_of(const Operand& operand, size_t begin, size_t end) const {
    std::vector<size_t> writers;
    for (size_t place = begin; !operand.is_constant && place < end; place++) {
      for (const Operand& each : code_[place].operands) {
        if (each.is_written && each.slot == operand.slot) writers.push_back(place);
      }
    }
    return writers;
  }

  // A divisor's reciprocal is worked out once for a loop, or for divisions in a row.
  bool has_reciprocal(size_t place) const {
    if (!spelling(place).is({"div", "rem"}) || code_[place].operands.size() != 3) return false;
    const Operand& divisor = code_[place].operands[2];
    for (const auto& [begin, end] : loops_) {
      if (begin <= place && place < end && writers_of(divisor, begin, end).empty()) return true;
    }
    for (size_t before = place; before-- > 0 && writers_of(divisor, before, before + 1).empty();) {
      const bool divides = spelling(before).is({"div", "rem"});
      if (divides && code_[before].operands.back().slot == divisor.slot) return true;
    }
    return false;
  }

  // The decoder puts small helpers around some instructions, under the same name.
  void price_all() {
    for (size_t begin = 0, end = 0; begin < code_.size(); begin = end) {
      size_t main = begin;
      for (end = begin + 1; end < code_.size() && code_[end].name == code_[begin].name; end++) {
        if (code_[end].operands.size() > code_[main].operands.size()) main = end;
      }
      ops_[main] = price(code_[main], has_reciprocal(main));
      const bool reads_special_register = main > begin && code_[begin].role == Role::kLoad;
      if (reads_special_register) ops_[begin].issues = 1;
      if (ops_[main].kind == Kind::kProduct &&
          code_[main].operands.end()[-3].width != Width::kWord) {
        ops_[main].shared_bytes += 16 * 32;  // its rows of A
      }
    }
    for (const auto& [begin, end] : loops_) {
      for (size_t place = begin; place < end; place++) ops_[place].is_in_loop = true;
    }
  }

  // One instruction does an integer sum together with the product, shift or sum before it.
  void fuse(const BasicBlock& block) {
    std::set<uint32_t> open;  // the slots that hold such a result
    for (size_t place = block.begin; place < block.end; place++) {
      const std::vector<Operand>& operands = code_[place].operands;
      Op& op = ops_[place];
      const bool is_binary = operands.size() == 3 && !op.is_floating && op.issues;
      if (is_binary && spelling(place).is({"add"})) {
        for (const Operand& source : {operands[1], operands[2]}) {
          if (op.issues && !source.is_constant && open.erase(source.slot)) op = {};
        }
      }
      for (const Operand& each : operands) {
        if (each.is_written) open.erase(each.slot);
      }
      if (!is_binary || !op.issues) continue;
      const bool has_constant = operands[2].is_constant;
      const bool is_short_sum = spelling(place).is({"add"}) && operands[0].width == Width::kWord;
      if (spelling(place).is({"mul"}) || (spelling(place).is({"shl"}) && has_constant) ||
          (is_short_sum && !has_constant)) {
        open.insert(operands[0].slot);
      }
    }
  }

  void find_neighbours(const BasicBlock& block) {
    std::map<std::pair<int64_t, int64_t>, size_t> seen;  // by base and offset
    Kind kind = Kind::kLoad;
    for (size_t place = block.begin; place < block.end; place++) {
      const Instruction& in = code_[place];
      Op& op = ops_[place];
      const bool is_access = spelling(place).is({"ld", "st"}) && spelling(place).has({"shared"});
      if (op.ends_region || (is_access && op.kind != kind)) seen.clear();
      if (is_access && op.issues && !op.skips_l1 && !in.is_guarded) {
        kind = op.kind;
        const Operand& base = in.operands.back();
        const int64_t key = base.is_constant ? -1 - int64_t(base.slot) : base.slot;
        for (int words = -3; words <= 3; words++) {
          const auto other = seen.find({key, in.offset + 4 * words});
          if (other == seen.end() || words == 0) continue;
          op.earlier_neighbours = op.neighbours |= 1 << (3 + words);
          ops_[other->second].neighbours |= 1 << (3 - words);
        }
        seen[{key, in.offset}] = place;
      }
      for (const Operand& each : in.operands) {
        if (!each.is_written) continue;
        seen.erase(seen.lower_bound({each.slot, INT64_MIN}),
                   seen.lower_bound({each.slot, INT64_MAX}));
      }
    }
  }

  void list_slots(size_t place, uint32_t first_slot) {
    const Instruction& in = code_[place];
    Op& op = ops_[place];
    op.in = &in;
    for_each_register(in, [&](const Operand& operand) {
      (operand.is_written ? op.results : op.sources).push_back(first_slot + operand.slot);
    });
    const bool is_access = op.kind >= Kind::kLoad && op.kind <= Kind::kBulkLoad;
    if (is_access && !spelling(place).is({"wmma"})) {
      const Operand& address = op.kind >= Kind::kAsyncCopy ? in.operands[2] : in.operands.back();
      if (!address.is_constant) op.address = first_slot + address.slot;
    }
    // The sums of a wgmma are in order by its own waits.
    if (op.kind == Kind::kProduct) op.results.clear();
  }

  // A branch over a few instructions becomes their guard.
  void predicate(size_t place, uint32_t first_slot) {
    const Instruction& in = code_[place];
    if (!in.is_guarded || in.targets.size() != 1 || in.targets[0] <= place) return;
    const std::span<Op> skipped = ops_.subspan(place + 1, in.targets[0] - place - 1);
    float issues = 0;
    for (const Op& op : skipped) {
      const bool goes_back = op.in->targets.size() == 1 && op.in->targets[0] <= place;
      if (op.ends_region || goes_back || (issues += op.issues) > kMostPredicated) return;
    }
    for (const auto& [begin, end] : loops_) {
      if (begin <= place && place < end && in.targets[0] >= end - 1) return;
    }
    ops_[place].ends_region = false;
    ops_[place].issues = 0;
    for (Op& op : skipped) {
      if (op.issues && !in.guard.is_constant) op.sources.push_back(first_slot + in.guard.slot);
    }
  }

  bool is_counter(size_t place) const {
    const std::vector<Operand>& operands = code_[place].operands;
    return spelling(place).is({"add"}) && !ops_[place].is_floating && operands.size() == 3 &&
           operands[2].is_constant;
  }

  // It unrolls a short loop without branches, if its addresses and its count go in constant steps.
  void unroll(size_t begin, size_t end) {
    for (const Statement& statement : routine_.function->statements) {
      if (statement.forbids_unrolling && statement.name.c_str() == code_[begin].name) return;
    }
    const auto goes_in_steps = [&](const Operand& operand) {
      return std::ranges::all_of(writers_of(operand, begin, end), [&](size_t writer) {
        return is_counter(writer) || spelling(writer).is({"mov"});
      });
    };
    float issues = 0;
    std::vector<size_t> exits, overhead;
    for (size_t place = begin; place < end; place++) {
      const Op& op = ops_[place];
      if ((issues += op.issues) > kMostUnrolled) return;
      if (op.ends_region) exits.push_back(place);
      if (op.address >= 0 && !goes_in_steps(code_[place].operands.back())) return;
      if (is_counter(place)) overhead.push_back(place);
    }
    if (exits.size() != 1 || !code_[exits[0]].is_guarded) return;
    const std::vector<size_t> tests = writers_of(code_[exits[0]].guard, begin, end);
    if (tests.size() != 1 || ops_[tests[0]].is_floating) return;
    for (const Operand& side : code_[tests[0]].operands) {
      if (side.width != Width::kPredicate && !goes_in_steps(side)) return;
    }
    overhead.insert(overhead.end(), {exits[0], tests[0]});
    for (const size_t place : overhead) {
      ops_[place].issues /= kUnrolling;
      ops_[place].busy /= kUnrolling;
      if (place != exits[0]) ops_[place].latency /= kUnrolling;
    }
    ops_[exits[0]].unrolled = kUnrolling;
  }
};

const Location* own_line(const Location* place) {
  while (place && place->inlined_at && place->file->find("/include/") != std::string::npos) {
    place = place->inlined_at;
  }
  return place;
}

}  // namespace

void lower(const Routine& routine, Ops& ops) {
  const size_t first = ops.all.size();
  ops.all.resize(first + routine.code.size());
  const std::span<Op> added = std::span(ops.all).subspan(first);
  Lowering(routine, added).run(ops.slots);
  ops.slots += routine.slots;

  std::map<std::pair<const std::string*, unsigned>, uint32_t> numbers;
  for (Op& op : added) {
    const Location* line = own_line(op.in->location);
    const auto [found, is_new] =
        numbers.try_emplace({line ? line->file : nullptr, line ? line->line : 0}, ops.lines.size());
    if (is_new) ops.lines.push_back(line);
    op.line = found->second;
  }
}

}  // namespace sim
