// cp.async.bulk. Each address is followed by its offset, and the size comes last.
#include "instructions/bulk_copies.h"

#include <string.h>

#include "checks/mbarriers.h"
#include "checks/proxy_fences.h"
#include "checks/races.h"
#include "instructions/operands.h"
#include "machine/numbering.h"
#include "machine/services.h"
#include "memory/global_memory.h"
#include "memory/unfilled.h"

namespace sim {
namespace {

// A copy to global memory is made as late as it may be, so that a source that is reused too soon
// is a race, or else spoils the result.
struct BulkStore {
  const Site *source, *target;
  size_t from, to, bytes;
  unsigned group;
};

struct BulkStores {
  std::deque<BulkStore> unawaited;
  unsigned groups = 0;
};

ClusterState<std::map<unsigned, BulkStores>> bulk_stores;  // by thread

uint64_t address_in(const Instruction& in, const Step& step, size_t place, Space space, int lane) {
  Addresses addresses;
  addresses_of(step, in.operands[2 * place], *step.values<int64_t>(in.operands[2 * place + 1]),
               space, addresses);
  return addresses[lane];
}

int size_in(const Instruction& in, const Step& step, int lane) {
  return step.values<int>(in.operands.back())[lane];
}

void load_in_bulk(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    copy_to_shared(in, {step.warp, lane}, address_in(in, step, 0, Space::kShared, lane),
                   address_in(in, step, 1, Space::kGlobal, lane), size_in(in, step, lane),
                   address_in(in, step, 2, Space::kShared, lane));
  }
}

void store_in_bulk(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    const Thread thread = {step.warp, lane};
    const int bytes = size_in(in, step, lane);
    const uint64_t to = address_in(in, step, 0, Space::kGlobal, lane),
                   from = address_in(in, step, 1, Space::kShared, lane);
    const Site& source = site_of_bulk(in, thread, Operation::kRead, Space::kShared, from, bytes);
    const Site& target = site_of_bulk(in, thread, Operation::kWrite, Space::kGlobal, to, bytes);
    BulkStores& stores = (*bulk_stores)[thread.number()];
    const BulkStore& store = stores.unawaited.emplace_back(
        BulkStore{&source, &target, from - source.array.begin, to - target.array.begin,
                  size_t(bytes), stores.groups});
    if (source.history) {
      check_access(source, thread, store.from, bytes);
      check_stores_are_published(source, thread, store.from, bytes);
    }
    if (target.history) check_stores_are_published(target, thread, store.to, bytes);
    count_bulk_access(target, *step.warp, store.to, bytes);
  }
}

void commit_bulk_stores(const Instruction&, Step& step) {
  for (int lane : EachLane{step.lanes}) (*bulk_stores)[Thread{step.warp, lane}.number()].groups++;
}

void wait_for_bulk_stores(const Instruction& in, Step& step) {
  finish_bulk_stores(*step.warp, step.lanes, in.offset);
}

void prefetch_in_bulk(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    uint64_t address = address_in(in, step, 0, Space::kGlobal, lane);
    const int bytes = size_in(in, step, lane);
    if (global_array_holding(address, bytes)) continue;
    if (global_array_holding(address, 1)) address += bytes - 1;
    const Array* array = nearest_global_array(address);
    fault("stray prefetch",
          text("%s prefetches %s, which is outside every tensor", who(step, lane).c_str(),
               array ? array->element_at(address - array->begin).c_str() : "an address"));
  }
}

Execute decode_bulk_copy(Decoder& decoder) {
  if (!decoder.take("async") || !decoder.take("bulk")) decoder.refuse();
  decoder.instruction.role = Role::kEffect;
  if (decoder.take("commit_group")) return commit_bulk_stores;
  if (decoder.take("wait_group")) {
    decoder.take("read");
    decoder.instruction.offset = take_number(decoder, 0);
    return wait_for_bulk_stores;
  }
  take_cache_hints(decoder);
  take_address_and_offset(decoder, 0);
  if (decoder.take("prefetch") && decoder.take("L2") && decoder.take("global")) {
    take_scalar(decoder, 1, Type::kU32);
    return prefetch_in_bulk;
  }
  const Space target = decoder.take_space(), source = decoder.take_space();
  const bool is_load = target == Space::kShared && source == Space::kGlobal &&
                       decoder.take("mbarrier::complete_tx::bytes");
  const bool is_store =
      target == Space::kGlobal && source == Space::kShared && decoder.take("bulk_group");
  take_address_and_offset(decoder, 1);
  if (is_load) take_address_and_offset(decoder, 3);
  take_scalar(decoder, 2, Type::kU32);
  return is_load ? load_in_bulk : is_store ? store_in_bulk : nullptr;
}

const Family kBulkCopies = {{"cp"}, decode_bulk_copy};

}  // namespace

void finish_bulk_stores(Warp& warp, Lanes lanes, int64_t pending_groups) {
  for (int lane : EachLane{bulk_stores->empty() ? 0 : lanes}) {
    const Thread thread = {&warp, lane};
    auto& [unawaited, groups] = (*bulk_stores)[thread.number()];
    for (; !unawaited.empty() && unawaited[0].group + pending_groups < groups;
         unawaited.pop_front()) {
      const auto [source, target, from, to, bytes, group] = unawaited[0];
      if (source->history) check_access(*source, thread, from, bytes);
      if (target->history) check_access(*target, thread, to, bytes);
      if (is_too_large_to_fill(target->array.bytes)) continue;
      memcpy(bytes_of_array(*target, thread) + to, bytes_of_array(*source, thread) + from, bytes);
    }
  }
}

}  // namespace sim
