// Finds the accesses to shared memory that may still be queued when their thread arrives at an
// mbarrier or starts a bulk copy. Neither waits for that queue, and ptxas is free to put off any
// arithmetic on a loaded value until after them.
#include <set>

#include "code/analysis.h"
#include "code/spelling.h"

namespace sim {
namespace {

bool overtakes(Spelling spelling) {
  return spelling.is({"mbarrier"}) ? spelling.has({"arrive", "arrive_drop"})
                                   : spelling.name.starts_with("cp.async.bulk.shared");
}

bool empties_the_queue(Spelling spelling) {
  if (spelling.is({"fence", "membar"})) return !spelling.has({"mbarrier_init"});
  if (!spelling.is({"bar", "barrier"})) return false;
  return spelling.has({"cluster"}) ? !spelling.has({"wait", "relaxed"})
                                   : !spelling.has({"warp", "arrive"});
}

// It needs its operands, and cannot be moved past an arrival.
bool keeps_its_place(Spelling spelling) {
  return (spelling.is({"st", "stmatrix", "atom", "red"}) || spelling.has({"store", "mma_async"})) &&
         !spelling.has({"local", "param"});
}

// A register whose value may still be on its way, before the instruction at `place`.
struct Pending {
  uint32_t place;
  std::optional<uint32_t> slot;  // none for a store
  bool is_overtaken;

  auto operator<=>(const Pending&) const = default;
};

}  // namespace

bool may_be_overtaken(const Routine& routine, const Instruction& access) {
  std::set<Pending> seen;
  std::vector<Pending> open;
  const auto go_on = [&](const Instruction& in, std::optional<uint32_t> slot, bool is_overtaken) {
    std::vector<uint32_t> places = in.targets;
    if (may_fall_through(in)) places.push_back(&in - routine.code.data() + 1);
    for (const uint32_t place : places) {
      if (seen.insert({place, slot, is_overtaken}).second)
        open.push_back({place, slot, is_overtaken});
    }
  };
  const auto follow_results = [&](const Instruction& in) {
    for (const Operand& operand : in.operands) {
      if (operand.is_written) go_on(in, operand.slot, false);
    }
  };

  follow_results(access);
  if (access.role == Role::kEffect) go_on(access, std::nullopt, false);
  while (!open.empty()) {
    const auto [place, slot, is_overtaken] = open.back();
    open.pop_back();
    const Instruction& in = routine.code[place];
    bool reads = false, writes = false;
    for_each_register(in, [&](Operand used) {
      if (used.slot == slot) (used.is_written ? writes : reads) = true;
    });
    if (is_overtaken ? reads : !slot && overtakes({in.name})) return true;
    if (reads) follow_results(in);
    const bool has_come = empties_the_queue({in.name}) || (reads && keeps_its_place({in.name}));
    if (!in.is_guarded && (writes || (has_come && !is_overtaken))) continue;
    go_on(in, slot, is_overtaken || overtakes({in.name}));
  }
  return false;
}

}  // namespace sim
