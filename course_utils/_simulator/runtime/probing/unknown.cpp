#include "probing/unknown.h"

#include <algorithm>
#include <map>
#include <set>

#include "timing/dependence.h"
#include "tracing/op.h"

namespace sim {

struct RoutineFacts {
  // What an unknown branch or guard decides over.
  struct Region {
    std::vector<uint32_t> results;
    bool has_effects = false;
  };
  struct OfInstruction {
    bool is_product = false;  // which a sample does not compute
    bool is_store = false;    // so only its last operand, the address, can make it fault
    bool is_steered = false;  // in a region, for any warp so far
    std::optional<Region> region;
  };
  std::vector<OfInstruction> code;
};

namespace {

std::map<const Routine*, RoutineFacts> facts_of_routines;
std::map<const Frame*, std::vector<Lanes>> marks_of_frames;
std::vector<std::optional<bool>> is_site_known;
bool is_shared_unknown, is_local_unknown, are_loads_unknown, are_stores_unknown;

struct {
  const Instruction* in;
  Lanes* marks;
  Lanes active;
  bool is_unknown, is_in_doubt;
} followed;

RoutineFacts& facts_of(const Routine& routine) {
  RoutineFacts& facts = facts_of_routines[&routine];
  for (size_t place = facts.code.size(); place < routine.code.size(); place++) {
    const Instruction& in = routine.code[place];
    const Spelling spelling = {in.name};
    facts.code.push_back({spelling.is({"mma"}) || spelling.has({"mma", "mma_async"}),
                          in.role != Role::kPure && spelling.is({"st", "atom", "red"})});
  }
  return facts;
}

bool may_load_globally(const Instruction& in) {
  const Spelling spelling = {in.name};
  return spelling.is({"cp", "call"}) ||
         (spelling.is({"ld", "ldu", "wmma"}) && !spelling.has({"shared", "local", "param"}));
}

bool may_store_globally(const Instruction& in) {
  const Spelling spelling = {in.name};
  return spelling.is({"st", "atom", "red", "cp", "wmma", "call"}) &&
         !spelling.has({"shared", "local", "param"});
}

// The least run of code around `place` that nothing leaves but at its end.
std::pair<size_t, size_t> extent_of_region(const std::vector<Instruction>& code, size_t place) {
  std::pair<size_t, size_t> extent = {place, place + 1}, before;
  while (extent != before) {
    before = extent;
    for (size_t each = before.first; each < before.second; each++) {
      if (code[each].role == Role::kReturn) extent.second = code.size();
      for (const size_t target : code[each].targets) {
        extent = {std::min(extent.first, target), std::max(extent.second, target)};
      }
    }
  }
  return extent;
}

void mark_results(bool is_unknown) {
  followed.is_unknown = is_unknown;
  for (const Operand& operand : followed.in->operands) {
    if (!operand.is_written) continue;
    Lanes& marks = followed.marks[operand.slot];
    marks = is_unknown ? marks | followed.active : marks & ~followed.active;
  }
}

void exchange_with(bool& is_memory_unknown) {
  is_memory_unknown |= followed.is_unknown && followed.in->role != Role::kLoad;
  if (is_memory_unknown) mark_results(true);
}

}  // namespace

void forget_unknown_of_launch() {
  facts_of_routines.clear();
  is_site_known.clear();
  are_loads_unknown = are_stores_unknown = false;
}

void forget_unknown_of_cluster() {
  marks_of_frames.clear();
  is_shared_unknown = is_local_unknown = false;
  followed = {};
}

PathFollower::PathFollower(const Frame& frame)
    : routine_(*frame.routine), facts_(facts_of(routine_)) {
  std::vector<Lanes>& marks = marks_of_frames[&frame];
  marks.resize(routine_.slots);
  marks_ = marks.data();
  for (const Frame* called = &frame; called->caller; called = called->caller) {
    const Routine& caller = *called->caller->routine;
    is_call_steered_ |= facts_of(caller).code[called->call - caller.code.data()].is_steered;
  }
}

void PathFollower::follow(size_t place, Lanes lanes, Lanes active) {
  const Instruction& in = routine_.code[place];
  const auto marks_of = [&](const Operand& operand) {
    return operand.is_constant || operand.is_written ? 0 : marks_[operand.slot];
  };
  Lanes sources = 0;
  for (const Operand& operand : in.operands) sources |= marks_of(operand);
  const bool is_table = in.role == Role::kBranch && sources & active;
  if (is_table || (in.is_guarded && marks_of(in.guard) & lanes)) steer_from(place, lanes);

  const RoutineFacts::OfInstruction& facts = facts_.code[place];
  const bool is_steered = facts.is_steered || is_call_steered_;
  const Lanes decisive = facts.is_store ? marks_of(in.operands.back()) : sources;
  followed = {&in, marks_, active, false, is_steered || decisive & active};
  const bool mixes_lanes = in.role == Role::kEffect && !facts.is_store;
  mark_results(is_steered || facts.is_product || sources & (mixes_lanes ? kAllLanes : active));
}

void PathFollower::steer_from(size_t place, Lanes lanes) {
  std::optional<RoutineFacts::Region>& region = facts_.code[place].region;
  if (!region) {
    region.emplace();
    std::set<uint32_t> results;
    for (auto [each, end] = extent_of_region(routine_.code, place); each < end; each++) {
      const Instruction& in = routine_.code[each];
      facts_.code[each].is_steered = true;
      region->has_effects |= in.role == Role::kEffect;
      are_loads_unknown |= may_load_globally(in);
      are_stores_unknown |= may_store_globally(in);
      for (const Operand& operand : in.operands) {
        if (operand.is_written) results.insert(operand.slot);
      }
    }
    region->results.assign(results.begin(), results.end());
  }
  // What these lanes leave as it is, they might have changed.
  for (const uint32_t slot : region->results) marks_[slot] |= lanes;
  if (region->has_effects) is_shared_unknown = is_local_unknown = true;
}

void follow_access(const Site& site) {
  is_shared_unknown |= site.engine != Engine::kThread;
  if (site.space == Space::kShared) return exchange_with(is_shared_unknown);
  (is_read(site.operation) ? are_loads_unknown : are_stores_unknown) |= followed.is_in_doubt;
  if (site.number >= is_site_known.size()) is_site_known.resize(site.number + 1);
  std::optional<bool>& is_known = is_site_known[site.number];
  if (!is_known)
    is_known = site.array.is_input && !is_unfinished(site.array.begin, site.array.bytes);
  if (!*is_known) mark_results(true);
}

void follow_local_access() { exchange_with(is_local_unknown); }

bool last_instruction_is_in_doubt() { return followed.is_in_doubt; }
bool stores_are_in_doubt() { return are_stores_unknown; }
bool loads_are_in_doubt() { return are_loads_unknown; }

}  // namespace sim
