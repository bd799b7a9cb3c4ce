// cvta, isspacep and mapa. Only a shared address differs from its generic one.
#include "memory/addresses.h"
#include "arithmetic/modifiers.h"
#include "arithmetic/one_lane.h"
#include "instructions/operands.h"
#include "machine/numbering.h"
#include "machine/services.h"
#include "memory/access.h"
#include "report/fault.h"

namespace sim {
namespace {

uint64_t same_address(uint64_t address) { return address; }
uint64_t shared_to_generic(uint64_t address) { return kSharedWindow + int32_t(address); }
uint64_t generic_to_shared(uint64_t generic) {
  return is_near_shared(generic) ? shared_address(generic) : kNotShared;
}

void local_to_generic(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    const uint64_t address = read_lane(step, in.operands[1], lane);
    const uint64_t window = address >> 32 ? 0 : depot_window(*step.frame);
    write_lane(step, in.operands[0], lane, window + address);
  }
}

bool is_in_space(Mode mode, uint64_t generic) {
  const bool is_shared = is_near_shared(generic), is_private = is_local(generic);
  if (Space(mode) == Space::kShared) return is_shared;
  return Space(mode) == Space::kLocal ? is_private : !is_shared && !is_private;
}

// For the cluster's other blocks, isspacep.shared is false.
bool is_in_own_shared(uint64_t generic) {
  return is_near_shared(generic) &&
         (shared_address(generic) >> kSharedBlockShift) - 1 >= cluster_size();
}

// Without a space, mapa and getctarank take a generic address.
uint64_t window_of(const Instruction& in) {
  return Space(in.mode) == Space::kGeneric ? kSharedWindow : 0;
}

uint32_t address_in_cluster(const Instruction& in, const Step& step, int lane) {
  const uint32_t address = read_lane(step, in.operands[1], lane) - window_of(in);
  require_converted({step.warp, lane}, in, address);
  return address;
}

void map_to_rank(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    const uint32_t within = address_in_cluster(in, step, lane) & kWithinBlock;
    const uint32_t rank = read_lane(step, in.operands[2], lane);
    if (rank >= cluster_size()) {
      fault("overrun", text("%s asks for block %u of a cluster of %u", who(step, lane).c_str(),
                            rank, cluster_size()));
    }
    const uint32_t block = rank == rank_in_cluster(*step.warp->block) ? 0 : rank + 1;
    write_lane(step, in.operands[0], lane, window_of(in) + (within | block << kSharedBlockShift));
  }
}

void find_rank(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    const uint32_t block = address_in_cluster(in, step, lane) >> kSharedBlockShift;
    write_lane(step, in.operands[0], lane, block ? block - 1 : rank_in_cluster(*step.warp->block));
  }
}

Execute decode_address_conversion(Decoder& decoder) {
  const bool is_from_generic = decoder.take("to");
  const Space space = decoder.take_space();
  take_operands(decoder, take_type_among(decoder, {Type::kU64}), 1);
  if (space == Space::kLocal && decoder.linker().kernel.is_from_triton) return local_to_generic;
  if (space != Space::kShared) return lanewise<same_address>;
  return is_from_generic ? lanewise<generic_to_shared> : lanewise<shared_to_generic>;
}

Execute decode_space_test(Decoder& decoder) {
  const bool is_of_cluster = decoder.take("shared::cluster");
  const Space space = is_of_cluster ? Space::kShared : decoder.take_space();
  take_operands(decoder, Type::kPred, {Type::kU64});
  decoder.instruction.mode = uint32_t(space);
  if (space == Space::kShared && !is_of_cluster) return lanewise<is_in_own_shared>;
  return space >= Space::kConstant ? nullptr : lanewise<is_in_space>;
}

Execute decode_mapping(Decoder& decoder) {
  decoder.instruction.mode = uint32_t(decoder.take_space());
  const Type type = take_type_among(decoder, {Type::kU32, Type::kU64});
  if (decoder.opcode() == "getctarank") {
    take_operands(decoder, Type::kU32, {type});
    return find_rank;
  }
  take_operands(decoder, type, {type, Type::kU32});
  return map_to_rank;
}

const Family kAddressConversions = {{"cvta"}, decode_address_conversion};
const Family kSpaceTests = {{"isspacep"}, decode_space_test};
const Family kMappings = {{"mapa", "getctarank"}, decode_mapping};

}  // namespace
}  // namespace sim
