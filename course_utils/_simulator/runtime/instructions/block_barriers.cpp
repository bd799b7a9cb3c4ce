// __syncthreads(), and the decoding of every bar and barrier within a block.
#include "checks/order.h"
#include "code/declarations.h"
#include "instructions/barriers.h"
#include "instructions/operands.h"
#include "machine/numbering.h"
#include "machine/paths.h"
#include "machine/work.h"
#include "report/tallies.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

BarrierMode barrier_mode(const Instruction& in) { return std::bit_cast<BarrierMode>(in.mode); }

// Other spellings may be reached at several places, by the rules of PTX.
bool is_syncthreads(const Instruction& in) {
  return barrier_mode(in).is_aligned && !barrier_mode(in).has_count && in.location &&
         !in.location->is_guess;
}

// nvcc copies instructions, so a barrier is known by its line.
bool are_different_barriers(const Instruction& a, const Instruction& b) {
  return is_syncthreads(a) && is_syncthreads(b) &&
         (a.location->line != b.location->line || a.location->file != b.location->file);
}

unsigned outermost_line(const Instruction& in) {
  const Location* place = in.location;
  if (!place || place->is_guess) return 0;
  while (place->inlined_at) place = place->inlined_at;
  return place->line;
}

// Whether the store comes after the barrier, both in the source and on some way through the kernel.
bool comes_after_barrier(const Instruction& store, const Instruction& barrier) {
  const std::vector<Instruction>& code = grid.kernel->routines.at(&grid.kernel->entry).code;
  const size_t first = &barrier - code.data(), last = &store - code.data();
  if (first >= last || last >= code.size() || outermost_line(store) <= outermost_line(barrier))
    return false;
  std::vector<bool> is_reached(code.size() + 1);
  is_reached[first] = true;
  for (size_t place = first; place < last; place++) {
    if (!is_reached[place]) continue;
    const Instruction& in = code[place];
    for (const uint32_t target : in.targets) is_reached[target] = true;
    if (in.is_guarded || (in.role != Role::kBranch && in.role != Role::kReturn))
      is_reached[place + 1] = true;
  }
  return is_reached[last];
}

void try_block_barrier(Block& block) {
  if (block.at_barrier == 0 || block.at_barrier < block.live) return;
  const Instruction& barrier = *block.barrier;
  if (block.store_of_skipper && is_syncthreads(barrier) &&
      comes_after_barrier(*block.store_of_skipper, barrier) &&
      !may_return_early(grid.kernel->entry)) {
    fault("skipped barrier",
          who(block.first_at_barrier) + " waits at a barrier that " + thread_name(block.skipper) +
              " never reaches",
          {&barrier});
  }
  block.at_barrier = 0;
  count_barrier(barrier);
  synchronise(block);
  Warp* warps[32];
  for (Warp& warp : block.warps) warps[warp.rank] = &warp;
  for (Warp& warp : block.warps) {
    if (warp.live) trace_arrival(warp, &block, Gate::kBlock);
  }
  trace_opening(&block);
  for (Warp& warp : block.warps) {
    if (warp.live) trace_wait(warp, &block);
  }
  open_barrier({warps, block.warps.size()}, State::kAtBarrier);
}

void arrive_at_block_barrier(const Instruction& in, Step& step) {
  Block& block = *step.warp->block;
  const unsigned first = Thread{step.warp, first_lane(step.lanes)}.number();
  if (block.at_barrier == 0)
    std::tie(block.barrier, block.first_at_barrier) = std::pair(&in, first);
  if (are_different_barriers(*block.barrier, in)) {
    fault("skipped barrier",
          who(block.first_at_barrier) + " waits at one barrier, and " + thread_name(first) +
              " at another",
          {block.barrier, "one"}, {&in, "other"});
  }
  steps += count_lanes(step.lanes);
  block.at_barrier += count_lanes(step.lanes);
  step.warp->last_store_lanes &= ~step.lanes;
  park(in, step, State::kAtBarrier);
  try_block_barrier(block);
}

void arrive_at_barrier(const Instruction& in, Step& step) {
  const BarrierMode mode = barrier_mode(in);
  const int lane = first_lane(step.lanes);
  const uint32_t id = step.values<uint32_t>(in.operands.end()[-1 - mode.has_count])[lane];
  const uint32_t whole = 32 * grid.warps_per_block;
  const uint32_t threads = mode.has_count ? step.values<uint32_t>(in.operands.back())[lane] : whole;
  if (id == 0 && threads == whole && mode.kind != BarrierMode::kArrive)
    return arrive_at_block_barrier(in, step);
  arrive_at_named_barrier(in, step, id, threads);
}

Execute decode_barrier(Decoder& decoder) {
  decoder.take("cta");
  const int verb = decoder.take_one_of({"sync", "arrive", "red"});
  const int vote = verb == 2 ? decoder.take_one_of({"popc", "and", "or"}) : 0;
  if (verb < 0 || vote < 0) decoder.refuse();
  const bool votes = verb == 2;
  const BarrierMode mode = {BarrierMode::Kind(verb + vote),
                            decoder.operand_count() > 1u + 2 * votes,
                            decoder.take("aligned") || decoder.opcode() == "bar"};
  if (votes) {
    decoder.take_type();
    take_scalar(decoder, 0, mode.kind == BarrierMode::kCount ? Type::kU32 : Type::kPred, true);
    take_scalar(decoder, decoder.operand_count() - 1, Type::kPred);
  }
  for (size_t place = 0; place <= mode.has_count; place++)
    take_scalar(decoder, votes + place, Type::kU32);
  decoder.instruction.mode = std::bit_cast<uint32_t>(mode);
  decoder.instruction.role = Role::kEffect;
  decoder.instruction.flow = Flow::kNone;
  return arrive_at_barrier;
}

const Family kBarriers = {{"bar", "barrier"}, decode_barrier};

}  // namespace

void open_barrier(std::span<Warp* const> warps, State state) {
  const auto for_each_voter = [&](auto visit) {
    for (Warp* warp : warps) {
      for (const Path& path : warp->paths) {
        if (path.state != state || barrier_mode(*path.at).kind < BarrierMode::kCount) continue;
        visit(*path.at, step_of(*warp, *path.frame, path.lanes));
      }
    }
  };
  uint32_t voters = 0, ayes = 0;
  for_each_voter([&](const Instruction& in, const Step& step) {
    voters += count_lanes(step.lanes);
    ayes += count_lanes(step.predicate(in.operands[1]) & step.lanes);
  });
  if (voters) {
    for_each_voter([&](const Instruction& in, const Step& step) {
      const BarrierMode::Kind kind = barrier_mode(in).kind;
      const bool is_carried = kind == BarrierMode::kAll ? ayes == voters : ayes > 0;
      if (kind != BarrierMode::kCount)
        return step.write_predicate(in.operands[0], -Lanes(is_carried));
      for (int lane : EachLane{step.lanes}) step.values<uint32_t>(in.operands[0])[lane] = ayes;
    });
  }
  for (Warp* warp : warps) let_pass(*warp, state);
  yield_warp();
}

// One that exits after a store which lies beyond a barrier has skipped it. But nvcc may merge the
// store before a `return` with the last one, so that holds only for a kernel that has none.
void leave_barriers(Warp& warp, Lanes exited) {
  Block& block = *warp.block;
  const Lanes storers = exited & warp.last_store_lanes;
  if (storers && warp.last_store > block.store_of_skipper) {
    block.store_of_skipper = warp.last_store;
    block.skipper = Thread{&warp, first_lane(storers)}.number();
  }
  try_block_barrier(block);
  leave_cluster_barrier(warp, exited);
}

}  // namespace sim
