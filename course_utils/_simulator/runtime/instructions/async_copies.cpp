// cp.async. The bytes move at once, but count as in flight until their thread has waited for them,
// and any access to them before that is a fault.
#include <string.h>

#include "checks/mbarriers.h"
#include "checks/races.h"
#include "instructions/operands.h"
#include "memory/access.h"

namespace sim {
namespace {

struct AsyncCopy {
  const Site* site;  // of its write
  size_t offset;
  unsigned group;
};

struct AsyncCopies {
  std::vector<AsyncCopy> unawaited;  // oldest first
  unsigned groups = 0;               // committed so far
};

ClusterState<std::vector<AsyncCopies>> async_copies;

AsyncCopies& copies_of(Thread thread) {
  async_copies->resize(cluster.end_thread - cluster.first_thread);
  return (*async_copies)[thread.number() - cluster.first_thread];
}

// The operands are two addresses, each with its offset, and how many bytes exist, or whether none
// do. The mode is the size.
void start_copies(const Instruction& in, Step& step) {
  const size_t bytes = in.mode;
  Addresses to, from;
  addresses_of(step, in.operands[0], *step.values<int64_t>(in.operands[1]), Space::kShared, to);
  addresses_of(step, in.operands[2], *step.values<int64_t>(in.operands[3]), Space::kGlobal, from);
  const Operand& existing = in.operands[4];
  const Access read = {&in, Operation::kRead, Space::kGlobal};
  char values[32][16] = {};
  Lanes whole = 0;
  for (int lane : EachLane{step.lanes}) {
    const size_t count = existing.width != Width::kPredicate ? step.values<uint32_t>(existing)[lane]
                         : step.predicate(existing) >> lane & 1 ? 0
                                                                : bytes;
    whole |= Lanes(count >= bytes) << lane;
    if (count == 0 || count >= bytes) continue;
    const Site& site = site_of(read, {step.warp, lane}, from[lane], count);
    if (from[lane] % bytes) report_misaligned({step.warp, lane}, site, from[lane], bytes);
    if (site.history) check_access(site, {step.warp, lane}, from[lane] - site.array.begin, count);
    memcpy(values[lane], reinterpret_cast<const char*>(from[lane]), count);
  }
  load(read, step, whole, from, bytes, {values[0], sizeof values[0]});

  const Access write = {&in, Operation::kWrite, Space::kShared, 0, Engine::kAsyncCopy};
  for_each_site(
      write, *step.warp, step.lanes, to, bytes,
      [&](const Site& site, Lanes lanes, const Offsets& offsets) {
        for (int lane : EachLane{lanes}) {
          const Thread thread = {step.warp, lane};
          memcpy(bytes_of_array(site, thread) + offsets[lane], values[lane], bytes);
          if (!site.history) continue;
          check_access(site, thread, offsets[lane], bytes);
          restamp_write(site, thread, offsets[lane], bytes, kInFlight);
          copies_of(thread).unawaited.push_back({&site, offsets[lane], copies_of(thread).groups});
        }
      });
}

void land_copies(Thread thread, int64_t pending_groups) {
  AsyncCopies& all = copies_of(thread);
  auto copy = all.unawaited.begin();
  for (; copy != all.unawaited.end() && copy->group + pending_groups < all.groups; ++copy) {
    restamp_write(*copy->site, thread, copy->offset, copy->site->in->mode, now);
  }
  all.unawaited.erase(all.unawaited.begin(), copy);
}

void commit_copies(const Instruction&, Step& step) {
  for (int lane : EachLane{step.lanes}) copies_of({step.warp, lane}).groups++;
}

// For all but the newest `offset` groups. With -1, also for those that are in no group yet.
void wait_for_copies(const Instruction& in, Step& step) {
  for (int lane : EachLane{step.lanes}) land_copies({step.warp, lane}, in.offset);
}

// Since the copies have landed, so has the arrival. The mode is whether it is one of those that the
// barrier was set up for, and then the space.
void arrive_after_copies(const Instruction& in, Step& step) {
  Addresses addresses;
  addresses_of(step, in.operands[0], in.offset, Space(in.mode / 2), addresses);
  for (int lane : EachLane{step.lanes}) {
    const Thread thread = {step.warp, lane};
    Mbarrier& barrier = use_barrier(in, *step.warp, thread.bit(), addresses[lane]);
    land_copies(thread, -1);
    arrive(in, barrier, *step.warp, thread.bit(), in.mode % 2, false);
  }
}

Execute decode_async_copy(Decoder& decoder) {
  Instruction& in = decoder.instruction;
  if (!decoder.take("async")) decoder.refuse();
  in.role = Role::kEffect;
  if (decoder.take("commit_group")) return commit_copies;
  if (const int wait = decoder.take_one_of({"wait_all", "wait_group"}); wait >= 0) {
    in.offset = wait ? take_number(decoder, 0) : -1;
    return wait_for_copies;
  }
  if (decoder.take("mbarrier") && decoder.take("arrive") && decoder.take("b64")) {
    in.mode = decoder.take("noinc") + 2 * uint32_t(decoder.take_space());
    decoder.address(0);
    return arrive_after_copies;
  }
  if (decoder.take_space() != Space::kShared || !decoder.take("global")) decoder.refuse();
  const bool has_policy = take_cache_hints(decoder);
  for (size_t operand : {0, 1}) take_address_and_offset(decoder, operand);
  in.mode = take_number(decoder, 2);
  if (decoder.operand_count() > 3u + has_policy) {
    take_scalar(decoder, 3, decoder.is_predicate(3) ? Type::kPred : Type::kU32);
  } else {
    decoder.add({.bits = in.mode}, Type::kU32, false);
  }
  return in.mode == 4 || in.mode == 8 || in.mode == 16 ? start_copies : nullptr;
}

const Family kAsyncCopies = {{"cp"}, decode_async_copy};

}  // namespace
}  // namespace sim
