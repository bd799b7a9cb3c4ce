// Branches, and the ways for a thread to end.
#include "instructions/calls.h"
#include "instructions/operands.h"
#include "machine/numbering.h"
#include "machine/paths.h"

namespace sim {
namespace {

void jump_by_table(const Instruction& in, Step& step) {
  const uint32_t* choices = step.values<uint32_t>(in.operands[0]);
  for (int lane : EachLane{step.lanes}) {
    if (choices[lane] >= in.targets.size()) {
      fault("stray jump", who({step.warp, lane}) + " jumps to a place that does not exist");
    }
    send_lanes(step, Lanes(1) << lane, step.frame,
               &step.frame->routine->code[in.targets[choices[lane]]]);
  }
}

const Label& label_named(Decoder& decoder, const std::string& name) {
  const Label* label = decoder.linker().label(name);
  if (!label) decoder.refuse();
  return *label;
}

Execute decode_branch(Decoder& decoder) {
  decoder.take("uni");
  Instruction& in = decoder.instruction;
  in.role = Role::kBranch;
  if (decoder.opcode() == "bra") {
    in.targets.push_back(label_named(decoder, decoder.take_term(0).name).statement);
    return jump;
  }
  decoder.take("idx");
  take_scalar(decoder, 0, Type::kU32);
  for (const std::string& name : label_named(decoder, decoder.take_term(1).name).table) {
    in.targets.push_back(label_named(decoder, name).statement);
  }
  return in.targets.empty() ? nullptr : jump_by_table;
}

void trap(const Instruction&, Step& step) { fault("trap", who(step) + " calls __trap()"); }

Execute decode_end(Decoder& decoder) {
  decoder.take("uni");
  decoder.instruction.role = Role::kReturn;
  if (decoder.opcode() == "ret") return return_from_function;
  return decoder.opcode() == "exit" ? exit_threads : trap;
}

const Family kBranches = {{"bra", "brx"}, decode_branch};
const Family kEnds = {{"ret", "exit", "trap", "brkpt"}, decode_end};

}  // namespace

Instruction branch_to(uint32_t target, const Location* location) {
  return {.execute = jump, .role = Role::kBranch, .targets = {target}, .location = location};
}

Instruction end_of_function() { return {.execute = return_from_function, .role = Role::kReturn}; }

void refuse_unknown(const Instruction& in, Step& step) {
  fault("unsupported", text("%s reaches the instruction %s", who(step).c_str(), in.name));
}

}  // namespace sim
