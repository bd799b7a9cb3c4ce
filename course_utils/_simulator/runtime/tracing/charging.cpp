// Works out how often each block of machine code ran, and charges its instructions to ops that ran
// about as often. So moves, spills and predicated-off instructions are paid for where they happen.
#include <algorithm>
#include <utility>

#include "timing/calibration.h"
#include "tracing/op.h"
#include "tracing/opcodes.h"

namespace sim {
namespace {

using namespace sass;
using Member = MachineBlock::Member;

constexpr float kShareOfReadsFelt = 0.5;     // the next instruction may need only the other bank
constexpr float kIssuesOfLongDivision = 85;  // in the subroutine for 64-bit integers

void charge_pipe(const MachineInstruction& in, Op& op, float times) {
  const auto add = [&](Pipe pipe, const char* cycles) {
    op.busy[int(pipe)] += times * measured(cycles);
  };
  if (is(in, {kMov, kSel, kFsel, kFmnmx, kFset, kFsetp, kIsetp, kIadd3, kLea, kLop3, kIabs, kPrmt,
              kShf, kPlop3, kHmnmx2, kI2fp, kViaddmnmx, kVimnmx})) {
    add(Pipe::kLogic, "integer_cycles");
  }
  if (is(in, {kLdc})) op.busy[int(Pipe::kConstant)] += 4 * times * kCyclesOfValue;
  if (is(in, {kF2fp})) add(Pipe::kLogic, "pack_cycles");
  if (is(in, {kImad, kIdp})) add(Pipe::kMultiply, "multiply_cycles");
  if (is(in, {kImadWide, kImadHigh})) add(Pipe::kMultiply, "wide_multiply_cycles");
  if (is(in, {kHadd2, kHfma2, kHmul2})) add(Pipe::kMultiply, "half_cycles");
  if (is(in, {kDmul, kDadd, kDsetp, kDfma})) add(Pipe::kDouble, "double_cycles");
  if (is(in, {kMufu, kFlo, kBrev, kPopc})) add(Pipe::kSpecial, "special_cycles");
  if (is(in, {kF2f, kF2i, kI2f, kFrnd})) add(Pipe::kSpecial, "convert_cycles");
  if (is(in, {kF2f64, kF2i64, kI2f64, kFrnd64})) add(Pipe::kSpecial, "double_convert_cycles");
}

// The registers lie in an even and an odd bank, and each gives one operand a cycle.
int extra_reads(const MachineInstruction& in, const MachineInstruction* before) {
  const bool is_wide = is(in, {kDmul, kDadd, kDfma, kDsetp});
  const bool has_three =
      is(in, {kFfma, kHfma2, kImad, kImadWide, kImadHigh, kIadd3, kLop3, kShf, kPrmt, kDfma});
  const bool has_two =
      is(in, {kFmul, kFadd, kFsetp, kIsetp, kSel, kFsel, kFmnmx, kLea, kVimnmx, kHadd2, kHmul2});
  int reads[2] = {};
  for (int place = 0; place < (has_three ? 3 : has_two || is_wide ? 2 : 0); place++) {
    const uint8_t source = in.sources[place];
    const bool is_kept = before && before->reused >> place & 1 && before->sources[place] == source;
    if (source == 255 || is_kept || std::count(in.sources, in.sources + place, source)) continue;
    reads[source % 2]++;
    reads[1 - source % 2] += is_wide || (place == 2 && is(in, {kImadWide, kImadHigh}));
  }
  return std::max({reads[0], reads[1], 1}) - 1;
}

void find_loads_in_flight(const MachineBlock& block, Ops& ops) {
  std::vector<uint8_t> flying;  // each load's scoreboard
  size_t most = 0, all = 0;
  for (const Member& member : block.members) {
    std::erase_if(flying, [&](uint8_t sets) { return sets & member.in->awaits; });
    if (!is(*member.in, {kLdg})) continue;
    flying.push_back(member.in->sets);
    most = std::max(most, flying.size());
    all++;
  }
  for (const Member& member : block.members) {
    if (!is(*member.in, {kLdg}) || most == all || !member.copies) continue;
    const auto is_of_same_op = [&](const Member& other) {
      return other.op == member.op && is(*other.in, {kLdg});
    };
    const float each =
        std::max(std::ranges::count_if(block.members, is_of_same_op) / member.copies, 1.f);
    ops.all[member.op].loads_in_flight = std::clamp(most / each + 0.5f, 1.f, 255.f);
  }
}

void charge_block(const MachineBlock& block, const std::vector<double>& runs, Ops& ops) {
  const auto runs_of = [&](const Member& member) { return runs[member.op] / member.copies; };
  std::vector<Member> witnesses;
  for (const Member& member : block.members) {
    const Op& op = ops.all[member.op];
    if (is(*member.in, {kCall}) && op.is_division && op.is_floating) return;  // a slow path
    if (member.copies) witnesses.push_back(member);
  }
  if (witnesses.empty()) return;
  // Some are from a branch that ptxas has flattened, and ran less often in the PTX.
  std::ranges::stable_sort(witnesses, {}, runs_of);
  const Member& typical = witnesses[witnesses.size() * 3 / 4];
  const double block_runs = runs_of(typical);
  if (block_runs == 0) return;

  find_loads_in_flight(block, ops);
  const MachineInstruction* before = nullptr;
  for (const Member& member : block.members) {
    const Op& origin = ops.all[member.op];
    const double own_runs = member.copies ? runs_of(member) : runs[member.op];
    const bool is_at_home = own_runs >= block_runs / 2 && own_runs <= 2 * block_runs;
    const uint32_t payer = is_at_home ? member.op : typical.op;
    Op& op = ops.all[payer];
    const float times = block_runs / runs[payer];
    op.issues +=
        times * (1 + kShareOfReadsFelt * extra_reads(*member.in, std::exchange(before, member.in)));
    charge_pipe(*member.in, op, times);
    if (is(*member.in, {kCall}) && origin.is_division) op.issues += times * kIssuesOfLongDivision;

    const bool is_own_access = origin.kind == Kind::kLoad || origin.kind == Kind::kStore;
    if (is(*member.in, {kLdl, kStl}) &&
        !(is_own_access && Spelling{origin.in->name}.has({"local"}))) {
      (is(*member.in, {kLdl}) ? op.spill_loads : op.spill_stores) += times * member.in->bytes / 4;
    } else if (is(*member.in, {kLds, kSts, kLdg, kStg}) && member.in->is_guarded) {
      op.l1_cycles +=
          times * std::max(1 - own_runs / block_runs, 0.0) * measured("skipped_access_cycles");
    }
  }
}

}  // namespace

void charge_machine_code(Ops& ops, const std::vector<double>& runs) {
  for (const MachineBlock& block : ops.machine_blocks) charge_block(block, runs, ops);
}

}  // namespace sim
