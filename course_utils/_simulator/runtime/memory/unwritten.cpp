#include "memory/unwritten.h"

#include "checks/products.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/undefined.h"

namespace sim {
namespace {

struct UnwrittenRead {
  const Site* site;
  Thread thread;
  size_t offset;
  bool is_excused = false;
};

ClusterState<std::map<std::pair<const Warp*, const Instruction*>, UnwrittenRead>> unwritten_reads;
ClusterState<std::optional<UnwrittenRead>> first_excused;

bool allows_unwritten_loads;

// A mark cannot follow a wmma's fragment into other lanes, nor a value out of a function.
bool may_be_excused(const Path& path) {
  const std::string_view name = path.at->name;
  return (name.starts_with("ld.") || name.starts_with("ldmatrix.")) && !path.frame->caller;
}

// A predicate could steer a branch. store() sees to the value of a store.
bool keeps_mark_of(const Instruction& in, size_t operand) {
  const std::string_view name = in.name;
  if (in.flow == Flow::kOwn) {
    return name.starts_with("shfl.")
               ? operand == 2
               : name.starts_with("st.") && operand == 0 && in.operands.size() == 2;
  }
  for (const Operand& each : in.operands) {
    if (each.is_written && each.width == Width::kPredicate) return false;
  }
  return in.role == Role::kPure && in.flow != Flow::kNone;
}

[[noreturn]] void report(const UnwrittenRead& read) {
  running.in = read.site->in;
  fault("unwritten read",
        text("%s %s %s, which no thread has written", who(read.thread).c_str(),
             verb(read.site->operation), read.site->array.element_at(read.offset).c_str()));
}

}  // namespace

void park_at_unwritten(Step& step, const Site& site, int lane, size_t offset) {
  unwritten_reads->insert({{step.warp, site.in}, {&site, {step.warp, lane}, offset}});
  park(*site.in, step, State::kAtUnwrittenRead);
}

bool excuse_unwritten_reads() {
  std::optional<UnwrittenRead> first;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        if (path.state != State::kAtUnwrittenRead) continue;
        if (!may_be_excused(path)) return false;
        UnwrittenRead& read = unwritten_reads->at({&warp, path.at});
        read.is_excused = true;
        if (!first || read.thread.number() < first->thread.number()) first = read;
      }
    }
  }
  if (!first) return false;
  if (!has_excused_reads()) *first_excused = first;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) let_retry(warp, State::kAtUnwrittenRead);
  }
  return true;
}

bool take_excuse(const Warp& warp, const Instruction& in) {
  if (!has_excused_reads()) return false;
  const auto found = unwritten_reads->find({&warp, &in});
  if (found == unwritten_reads->end() || !found->second.is_excused) return false;
  unwritten_reads->erase(found);
  return true;
}

bool has_excused_reads() { return first_excused->has_value(); }

void stop_if_unwritten_is_used(const Instruction& in, const Step& step) {
  if (!has_excused_reads()) return;
  for (size_t place = 0; place < in.operands.size(); place++) {
    const Operand& operand = in.operands[place];
    const bool is_marked = !operand.is_written && undefined_lanes(step, operand) & step.lanes;
    if (is_marked && !keeps_mark_of(in, place)) report_excused_read();
  }
}

void report_excused_read() {
  running.frame = &(*first_excused)->thread.warp->frames.front();
  report(**first_excused);
}

void report_unwritten_read(const Instruction& in, const Step& step) {
  if (has_excused_reads()) report_excused_read();
  const UnwrittenRead& read = unwritten_reads->at({step.warp, &in});
  if (opcode_of(in) == "wgmma.mma_async")
    report_unwritten_operand(*read.site, *step.warp, read.offset);
  report(read);
}

bool may_load_unwritten(const Instruction& in) {
  const std::string_view file = in.location ? std::string_view(*in.location->file) : "";
  return allows_unwritten_loads || file.find("/cub/") != file.npos ||
         file.find("/thrust/") != file.npos;
}

SIM_EXPORT void sim_allow_unwritten_loads(bool allows) { allows_unwritten_loads = allows; }

}  // namespace sim
