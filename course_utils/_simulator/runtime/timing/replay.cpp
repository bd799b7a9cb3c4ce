#include "timing/replay.h"

#include <queue>

#include "timing/memory_system.h"
#include "timing/warp_state.h"

namespace sim {
namespace {

constexpr unsigned kSchedulers = 4, kFewLanes = 4, kFewLines = 4;
constexpr size_t kLongestTurn = 512;  // events

class Replay {
 public:
  Replay(const Sample& sample, const ArrayTraffic& traffic, const Schedule& schedule, Relief relief)
      : ops_(sample.ops),
        schedule_(schedule),
        relief_(relief),
        blames_(ops_.lines.size()),
        memory_(traffic, schedule, relief, blames_),
        issue_(kSchedulers, Calendar(schedule.crowding)),
        pipes_(kSchedulers * kPipes, Calendar(schedule.crowding)),
        slots_(std::min<size_t>(schedule.resident, schedule.blocks.size())) {}

  Outcome run() {
    for (BlockState& slot : slots_) start_block(slot, 0);
    while (!ready_.empty()) {
      WarpState& warp = *std::get<WarpState*>(ready_.top());
      ready_.pop();
      take_turn(warp);
    }
    return outcome();
  }

 private:
  void start_block(BlockState& block, double time) {
    const BlockTrace& trace = *schedule_.blocks[started_];
    time = std::max(time, next_start_);
    next_start_ = time + start_interval_;
    block.trace = &trace;
    block.instance = {unsigned(started_++), repeats_[&trace]++};
    block.unfinished = trace.warps.size();
    block.end = time;
    block.gates.assign(trace.gates.size(), {});
    block.warps.resize(trace.warps.size());
    // Blocks of whole rounds of schedulers start at different ones.
    const size_t first =
        (&block - slots_.data()) * (trace.warps.size() + (trace.warps.size() % kSchedulers == 0));
    for (size_t rank = 0; rank < trace.warps.size(); rank++) {
      WarpState& warp = block.warps[rank];
      warp = {&block, &trace.warps[rank], unsigned((first + rank) % kSchedulers)};
      warp.registers.resize(ops_.slots);
      warp.last_issue = time + rank * warp_start_;
      end_region(warp);
      enqueue(warp);
    }
    warps_ += trace.warps.size();
  }

  void finish_warp(WarpState& warp) {
    BlockState& block = *warp.block;
    end_ = std::max(end_, block.end = std::max(block.end, warp.last_issue));
    if (warp.trace->length > warp.trace->events.size()) return;
    if (--block.unfinished == 0 && started_ < schedule_.blocks.size()) {
      start_block(block, block.end + turnaround_);
    }
  }

  void enqueue(WarpState& warp) { ready_.push({warp.region_start, turns_++, &warp}); }

  void end_region(WarpState& warp) {
    warp.region_start = warp.last_issue;
    warp.loading.clear();
  }

  void take_turn(WarpState& warp) {
    const std::vector<TraceEvent>& events = warp.trace->events;
    for (const size_t last = warp.next + kLongestTurn; warp.next < events.size();) {
      const TraceEvent event = events[warp.next];
      if (event.op == kAwaitOp && !await(warp, event.detail)) return;
      warp.next++;
      played_++;
      if (event.op == kArriveOp) arrive(warp, event.detail);
      if (event.op == kArriveOp) continue;
      if (event.op == kAwaitOp || play(warp, event)) {
        end_region(warp);
        const bool is_first = ready_.empty() || warp.region_start <= std::get<double>(ready_.top());
        if (!is_first) return enqueue(warp);
      } else if (warp.next >= last) {
        return ready_.push({warp.last_issue, turns_++, &warp});
      } else if (event.detail && !ready_.empty() && held_until_ > std::get<double>(ready_.top())) {
        return ready_.push({held_until_, turns_++, &warp});  // warps take turns at a busy unit
      }
    }
    finish_warp(warp);
  }

  void arrive(WarpState& warp, uint32_t number) {
    GateState& gate = warp.block->gates[number];
    const Kind kind = warp.last_op->kind;
    const double landed = kind == Kind::kBulkLoad            ? warp.last_bulk_copy
                          : kind == Kind::kArriveAfterCopies ? warp.copies.latest()
                                                             : 0;
    const double time = std::max(warp.last_issue, relief_.cause == Cause::kCopyWait ? 0 : landed);
    if (time > gate.time) gate.copy = landed > warp.last_issue ? warp.last_op : nullptr;
    gate.time = std::max(gate.time, time);
    if (++gate.arrivals < warp.block->trace->gates[number].arrivals) return;
    for (WarpState* waiting : std::exchange(gate.waiting, {})) {
      ready_.push({gate.time, turns_++, waiting});
    }
  }

  // False if the warp must wait for others to arrive first.
  bool await(WarpState& warp, uint32_t number) {
    GateState& state = warp.block->gates[number];
    const Gate& gate = warp.block->trace->gates[number];
    const bool is_relieved = relief_.cause == Cause::kBarriers && gate.sort == Gate::kBlock;
    if (is_relieved) return true;
    if (state.arrivals < gate.arrivals) {
      state.waiting.push_back(&warp);
      return false;
    }
    const double open = state.time + gate_latencies_[gate.sort] + gate.arrivals * gate_cycles_;
    if (state.copy || gate.sort == Gate::kBlock) {
      note_wait(state.copy ? Cause::kCopyWait : Cause::kBarriers, *warp.last_op, warp, open);
    }
    warp.last_issue = std::max(warp.last_issue, open);
    return true;
  }

  void note_wait(Cause cause, const Op& op, const WarpState& warp, double until) {
    if (until <= warp.last_issue) return;
    Blame& blame = blames_[op.line][int(cause)];
    blame.cycles += until - warp.last_issue;
    blame.amount += cause == Cause::kBarriers || until - warp.last_issue > long_wait_;
  }

  double when_operands_are_there(WarpState& warp, const Op& op) {
    double time = warp.region_start;
    const Op* awaited = nullptr;
    for (const uint32_t source : op.sources) {
      const RegisterState& state = warp.registers[source];
      if (state.ready > time) std::tie(time, awaited) = std::pair(state.ready, state.load);
    }
    if (op.guard >= 0) time = std::max(time, warp.registers[op.guard].ready + guard_latency_);
    if (awaited) note_wait(Cause::kSerialLoads, *awaited, warp, time);
    return time;
  }

  // Blames the instruction for its own work. Returns whether this replay leaves that out.
  bool is_relieved(const Op& op, TraceEvent event) {
    auto& blames = blames_[op.line];
    const double cycles = std::max(op.issues, std::ranges::max(op.busy));
    if (op.is_double) blames[int(Cause::kDouble)].cycles += cycles;
    const bool is_arithmetic = op.kind == Kind::kArithmetic && !op.multiplications;
    if (is_arithmetic) {
      Blame& blame = blames[int(Cause::kArithmetic)];
      blame = {blame.cycles + cycles, blame.amount + op.is_division * cycles, blame.count + cycles};
    }
    const bool has_few =
        event.lanes && event.lanes <= kFewLanes && op.is_in_loop && !op.in->is_guarded;
    if (has_few) {
      Blame& blame = blames[int(Cause::kFewLanes)];
      blame = {blame.cycles + cycles, blame.amount + event.lanes, blame.count + 1};
    }
    if (relief_.cause == Cause::kFewLanes) return has_few && op.kind <= Kind::kStore && turns_ % 32;
    return relief_.cause == Cause::kArithmetic && relief_.line == op.line && is_arithmetic;
  }

  double issue(WarpState& warp, const Op& op, TraceEvent event, double time) {
    const bool is_as_float = op.is_double && relief_.cause == Cause::kDouble;
    if (op.issues)
      time = issue_[warp.scheduler].book(time, is_as_float ? op.issues / 2 : op.issues);
    if (op.spill_loads + op.spill_stores) time = memory_.spill(op, time);
    const double issued = time;
    if (op.l1_cycles) time = memory_.pass_through_l1(time, op.l1_cycles);
    for (int pipe = 0; pipe < kPipes && !is_as_float; pipe++) {
      if (!op.busy[pipe] || (!event.lanes && pipe == int(Pipe::kTensor))) continue;
      time = std::max(time, pipes_[warp.scheduler * kPipes + pipe].book(issued, op.busy[pipe]));
    }
    if (op.kind != Kind::kProduct) return time;
    // A wgmma runs behind the warp's back, and after the last one.
    const double busy = op.busy[int(Pipe::kTensor)];
    warp.products.add(std::max(time, warp.products.latest() - busy) + busy);
    return issued;
  }

  // Returns whether it ends a region.
  bool play(WarpState& warp, TraceEvent event) {
    const Op& op = ops_.all[event.op];
    warp.last_op = &op;
    double time = when_operands_are_there(warp, op);
    RegisterState result = {time};
    const bool is_free = op.issues && is_relieved(op, event);
    if (event.detail && !is_free) {
      time = access(warp, op, event, time, result);
    } else if (!is_free) {
      time = issue(warp, op, event, time);
      if (op.kind != Kind::kArithmetic) time = synchronise(warp, op, time);
      const bool is_as_float = op.is_double && relief_.cause == Cause::kDouble;
      result.ready =
          time + (op.kind == Kind::kShuffle ? shuffle_latency_ : op.latency / (1 + is_as_float));
    }
    if (event.lanes) {
      for (const uint32_t slot : op.results) warp.registers[slot] = result;
    }
    if (is_free) return false;
    const bool ends_region =
        op.ends_region && (op.unrolled == 1 || ++warp.iterations % op.unrolled == 0);
    if (ends_region) time += std::max(op.latency, 1.f);
    if (op.issues || ends_region) warp.last_issue = std::max(warp.last_issue, time + !ends_region);
    return ends_region;
  }

  double synchronise(WarpState& warp, const Op& op, double time) {
    switch (op.kind) {
      case Kind::kShuffle:
        return memory_.pass_through_l1(time, shuffle_cycles_);
      case Kind::kCommitCopies:
        warp.copies.commit();
        return time;
      case Kind::kAwaitCopies: {
        const double done = warp.copies.done_but(op.pending_groups);
        note_wait(Cause::kCopyWait, op, warp, done);
        return relief_.cause == Cause::kCopyWait ? time : std::max(time, done);
      }
      case Kind::kCommitProducts:
        warp.products.commit();
        return time;
      case Kind::kAwaitProducts:
        return std::max(time, warp.products.done_but(op.pending_groups) + product_latency_);
      case Kind::kFence:
        return std::max(time, warp.last_issue) + fence_latency_;
      default:
        return time;
    }
  }

  double access(WarpState& warp, const Op& op, TraceEvent event, double time,
                RegisterState& result) {
    const Request& request = warp.block->trace->requests[event.detail];
    const bool is_shared = request.space == Space::kShared;
    double& last_store = warp.last_store[is_shared];
    if (!op.is_read_only) time = std::max(time, last_store);
    // Loads that wait for nothing else still start no more at a time than ptxas has arranged.
    const bool is_load = op.kind == Kind::kLoad && request.space == Space::kGlobal;
    const bool is_batched = is_load && op.loads_in_flight && time < warp.region_start + long_wait_;
    if (is_batched && warp.loading.size() >= op.loads_in_flight) {
      time = std::max(time, warp.loading.end()[-op.loads_in_flight]);
    }
    time = issue(warp, op, event, time);
    const auto [accepted, done] =
        memory_.serve(op, *warp.block->trace, request, warp.block->instance, time);
    // Older warps go first in part, which keeps fewer lines in use than strict turns would.
    const bool gives_way = request.lines <= kFewLines || warp.accesses++ % 2 == 0;
    held_until_ = gives_way && accepted > time ? accepted : 0;
    result = {done, request.space == Space::kGlobal ? &op : nullptr};
    if (is_batched) warp.loading.push_back(done);
    if (op.kind == Kind::kStore || op.kind == Kind::kAtomic) last_store = time;
    if (op.kind == Kind::kAsyncCopy) warp.copies.add(done);
    if (op.kind == Kind::kBulkLoad) warp.last_bulk_copy = done + bulk_latency_;
    if (op.kind == Kind::kBulkStore) warp.copies.add(done + bulk_latency_);
    if (is_load) blames_[op.line][int(Cause::kSerialLoads)].count++;
    return op.kind == Kind::kBulkStore ? time : std::max(time, accepted);
  }

  Outcome outcome() {
    Outcome outcome = {std::max(end_, memory_.drained()), {}, {}, warps_};
    auto& busy = outcome.busy;
    memory_.add_busy_cycles(busy);
    const auto raise = [&](Unit unit, const Calendar& calendar) {
      busy[int(unit)] = std::max(busy[int(unit)], calendar.busy());
    };
    for (const Calendar& scheduler : issue_) raise(Unit::kIssue, scheduler);
    constexpr Unit kUnitsOfPipes[] = {Unit::kIssue,   Unit::kIssue, Unit::kDouble,
                                      Unit::kSpecial, Unit::kIssue, Unit::kTensor};
    for (size_t each = 0; each < pipes_.size(); each++)
      raise(kUnitsOfPipes[each % kPipes], pipes_[each]);
    busy[int(Unit::kBlocks)] = (started_ - 1) * start_interval_;
    for (double& share : busy) share /= outcome.cycles;

    double length = 0;  // which is more than was played if a trace was cut short
    for (const BlockTrace* block : schedule_.blocks) length += block->length();
    outcome.cycles *= length / played_;
    for (auto& line : blames_) {
      for (Blame& blame : line) blame.cycles *= length / played_;
    }
    outcome.warps *= played_ / length * schedule_.blocks.size() / started_;
    outcome.dram_bytes_per_block =
        memory_.dram_bytes() * length / played_ / schedule_.blocks.size();
    outcome.blames = std::move(blames_);
    return outcome;
  }

  using Turn = std::tuple<double, uint64_t, WarpState*>;

  const Ops& ops_;
  const Schedule& schedule_;
  const Relief relief_;
  Blames blames_;
  MemorySystem memory_;
  std::vector<Calendar> issue_, pipes_;
  std::vector<BlockState> slots_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready_;
  std::map<const BlockTrace*, unsigned> repeats_;
  uint64_t turns_ = 0, started_ = 0, played_ = 0;
  double held_until_ = 0;  // by the last access, if it had to queue
  double next_start_ = 0, end_ = 0, warps_ = 0;

  const double start_interval_ =
      measured("block_ns") * measured("gigahertz") / schedule_.chip_share * schedule_.crowding;
  const double turnaround_ = measured("block_turnaround_cycles");
  const double warp_start_ = measured("warp_start_cycles");
  const double gate_latencies_[4] = {
      measured("barrier_latency"), measured("cluster_barrier_latency"),
      measured("mbarrier_latency"),
      measured("fence_latency") + measured("atomic_latency") + measured("l2_latency")};
  // What is left of the shortest loop, after its sum, its comparison and its branch.
  const double guard_latency_ =
      measured("shortest_loop_cycles") - measured("branch_latency") - 3 * measured("alu_latency");
  const double gate_cycles_ = measured("barrier_warp_cycles");
  const double shuffle_latency_ = measured("shuffle_latency");
  const double shuffle_cycles_ = measured("shuffle_cycles");
  const double product_latency_ = measured("wgmma_latency");
  const double fence_latency_ = measured("fence_latency"), bulk_latency_ = measured("bulk_latency");
  const double long_wait_ = measured("l2_latency") / 2;
};

}  // namespace

Outcome replay(const Sample& sample, const ArrayTraffic& traffic, const Schedule& schedule,
               Relief relief) {
  return Replay(sample, traffic, schedule, relief).run();
}

}  // namespace sim
