#include "timing/memory_system.h"

#include <math.h>

#include "memory/banks.h"

namespace sim {
namespace {

// How far a warp may run ahead of L1, and its stores ahead of the units beyond.
constexpr double kL1Backlog = 32, kStoreBacklog = 1000;
constexpr size_t kCommonLines = 1 << 15;
constexpr double kLoadsInFlight = 4;  // that a mended kernel has, for each that this one has

Cause uncoalesced(const Op& op) {
  return op.stores() ? Cause::kUncoalescedStores : Cause::kUncoalescedLoads;
}

// From 0 up to 1.
double scrambled(uint64_t value) {
  for (int round = 0; round < 2; round++) value = (value ^ value >> 29) * 0xd1342543de82ef95;
  return (value >> 40) / double(1 << 24);
}

// Main memory takes time to turn from reading to writing, which a load then waits for.
double by_stores(const char* with_none, const char* in_copy, const ArrayTraffic& traffic) {
  return std::lerp(measured(with_none), measured(in_copy), std::min(2 * traffic.stored_share, 1.0));
}

double dram_bytes_per_ns(double stored_share) {
  const double end =
      measured(stored_share < 0.5 ? "dram_load_bytes_per_ns" : "dram_store_bytes_per_ns");
  return std::lerp(measured("dram_copy_bytes_per_ns"), end, 2 * fabs(stored_share - 0.5));
}

}  // namespace

MemorySystem::Queue::Queue(double at_half, double at_four_fifths) {
  const double half = std::max(at_half, 1.0);
  const double power = std::max(log(at_four_fifths / half) / log(0.8 / 0.5), 1.0);
  for (size_t step = 0; step < delays.size(); step++) {
    delays[step] = half * pow(std::min(step / (delays.size() - 1.0), 0.9) / 0.5, power);
  }
}

MemorySystem::MemorySystem(const ArrayTraffic& traffic, const Schedule& schedule, Relief relief,
                           Blames& blames)
    : traffic_(traffic),
      relief_(relief),
      blames_(blames),
      crowding_(schedule.crowding),
      l1_(crowding_),
      port_in_(crowding_),
      port_out_(crowding_),
      l2_(crowding_),
      dram_units_(crowding_),
      dram_queue_(by_stores("load_queue_half", "copy_queue_half", traffic),
                  by_stores("load_queue_four_fifths", "copy_queue_four_fifths", traffic)),
      in_l1_(schedule.l1_bytes / crowding_ / kLineBytes),
      in_own_l2_(measured("l2_effective_bytes") * schedule.chip_share / crowding_ / kLineBytes),
      in_common_l2_(kCommonLines) {
  const double cycles_per_ns = measured("gigahertz") / schedule.chip_share;
  const auto each = [&](const char* per_ns) { return cycles_per_ns / measured(per_ns); };
  port_load_ = {kSectorBytes / measured("sm_load_bytes_per_cycle"),
                measured("sm_load_line_cycles")};
  port_store_ = {kSectorBytes / measured("sm_store_bytes_per_cycle"),
                 measured("sm_store_line_cycles")};
  l2_load_ = {kSectorBytes * each("l2_load_bytes_per_ns"), 0};
  l2_store_ = {kSectorBytes * each("l2_store_bytes_per_ns"), 0};
  l2_atomic_ = {each("atomic_coalesced_sectors_per_ns"), each("atomic_scattered_per_ns")};
  dram_ = {kSectorBytes * cycles_per_ns / dram_bytes_per_ns(traffic.stored_share), 0};
  dram_gather_ = {dram_.sector, each("dram_random_sectors_per_ns")};
  dram_scatter_ = {dram_.sector, each("dram_random_partial_stores_per_ns")};
}

bool MemorySystem::relieves(Cause cause, const Op& op) const {
  const bool is_mended_everywhere = cause == uncoalesced(op);  // as lines share their indices
  return relief_.cause == cause && (relief_.line == op.line || is_mended_everywhere);
}

// Other SMs make room for the rest of the lines that this one shares with them.
Cache::Entry& MemorySystem::touch_in_l2(const Visit& visit) {
  const uint32_t array = visit.line.array;
  const double own = std::min(traffic_.loads[array].own_share, traffic_.stores[array].own_share);
  const bool is_own = scrambled(visit.key) < own;
  return (is_own ? in_own_l2_ : in_common_l2_).touch(visit.key);
}

double MemorySystem::random() { return scrambled(draws_++); }

// Delays vary, and that matters: a warp waits for the last of its lines, a block for its last warp.
double MemorySystem::delay_in(Queue& queue, double time) {
  return (0.5 + random()) *
         queue.delays[lround(queue.load.before(time) * (queue.delays.size() - 1))];
}

double MemorySystem::cycles_in_l1(const Op& op, const Request& request) {
  const double ideal = request.ideal_passes * op.share_made;
  if (request.space == Space::kConstant) {
    const double cycles = (request.passes - 1) * kCyclesOfValue;  // the first is an instruction's
    Blame& waste = blame(Cause::kManyValues, op);
    waste = {waste.cycles + cycles, waste.amount + request.passes, waste.count + 1};
    return relieves(Cause::kManyValues, op) ? 0 : cycles;
  }
  const double in_banks = op.kind == Kind::kAtomic ? 0 : request.passes;
  const bool is_sent = op.kind == Kind::kStore || op.kind == Kind::kAtomic;
  const double in_lines = request.lines * (is_sent ? port_store_.least : line_cycles_);
  const double cycles = std::max(in_banks, in_lines) * op.share_made;
  if (request.space == Space::kLocal) {
    blame(Cause::kLocalMemory, op).cycles += cycles + 1;
    return cycles;
  }
  if (op.kind == Kind::kLoad) blame(Cause::kManyLoads, op).cycles += std::min(ideal, cycles);
  if (relieves(Cause::kManyLoads, op)) return cycles / kLoadsInFlight;
  const bool is_global = request.space == Space::kGlobal && op.kind != Kind::kAsyncCopy;
  const Cause cause = is_global ? uncoalesced(op) : Cause::kBankConflicts;
  Blame& waste = blame(cause, op);
  if (!is_global)
    waste = {waste.cycles + cycles - ideal, waste.amount + cycles, waste.count + ideal};
  return relieves(cause, op) ? std::min(ideal, cycles) : cycles;
}

// Shared memory adds only 32-bit integers. A loop swaps other sums in, for one lane of a bank at a time.
MemorySystem::Served MemorySystem::update_shared(const Op& op, const Request& request,
                                                 unsigned instance, double time) {
  const int passes = relief_.cause == Cause::kAtomics ? 1 : request.passes;
  const double cycles = passes * atomic_cycles_[op.swaps];
  const double passed = l1_.book(time, cycles) + cycles - 1;
  const double looping = op.swaps ? passes * swap_latency_ : 0;
  Blame& atomics = blame(Cause::kAtomics, op);
  atomics = {atomics.cycles + std::max(cycles, looping), atomics.amount + passes,
             atomics.count + 1};
  shared_atomic_busy_ += cycles * crowding_;
  if (!op.swaps) return {passed - kL1Backlog, passed + shared_latency_};
  double done = std::max(passed, time + looping);
  if (request.only_word >= 0 && relief_.cause != Cause::kAtomics) {
    double& free = words_free_[{instance, request.only_word}];
    free = done = std::max(done, free + looping);
  }
  return {done, done};
}

MemorySystem::Served MemorySystem::serve(const Op& op, const BlockTrace& block,
                                         const Request& request, Instance instance, double time) {
  if (op.share_made == 0)
    return {time, request.space == Space::kLocal ? time : time + shared_latency_};
  if (request.space == Space::kLocal && relief_.cause == Cause::kLocalMemory) return {time, time};
  if (request.space == Space::kShared && op.kind == Kind::kAtomic) {
    return update_shared(op, request, instance.number, time);
  }
  const double cycles = cycles_in_l1(op, request);
  const double passed = l1_.book(time, cycles) + cycles - 1;
  const bool is_bulk = op.kind == Kind::kBulkLoad || op.kind == Kind::kBulkStore;
  Served served = {
      is_bulk ? time : passed - kL1Backlog,
      passed + (request.space == Space::kConstant ? constant_latency_ : shared_latency_)};

  const double needed = ceil(double(request.bytes) / kLineBytes);
  if (request.space == Space::kGlobal && op.kind != Kind::kAtomic) {
    Blame& waste = blame(uncoalesced(op), op);
    const double excess = std::max(request.lines - 2 * needed, 0.0);
    waste = {waste.cycles + excess, waste.amount + request.lines, waste.count + needed};
  }
  const bool is_mended = relieves(uncoalesced(op), op) && request.space == Space::kGlobal;
  const bool is_store = op.stores();
  for (uint32_t each = 0; each < (is_mended ? needed : request.lines); each++) {
    Line line = block.lines[request.first_line + each];
    if (is_mended) line = {line.number, line.array, 0b1111};
    const Stream& stream = (is_store ? traffic_.stores : traffic_.loads)[line.array];
    const uint64_t owner = stream.is_common ? 0 : instance.number % 0x7fff + 1;
    const uint64_t key = stream.line_for_repeat(line.number, instance.repeat) | owner << 41;
    const Visit visit = {op, line, key, is_bulk ? time : passed};
    if (is_store) {
      served.accepted = std::max(served.accepted, store_line(visit) - kStoreBacklog);
    } else if (op.kind == Kind::kAtomic) {
      served.done = std::max(served.done, update_line(visit));
      served.accepted = std::max(served.accepted, served.done - atomic_latency_ - kStoreBacklog);
    } else {
      served.done = std::max(served.done, load_line(visit));
    }
  }
  return served;
}

double MemorySystem::load_line(const Visit& visit) {
  if (visit.op.skips_l1) return fetch(visit, visit.line.sectors, visit.time);
  Cache::Entry& entry = in_l1_.touch(visit.key);
  if (const unsigned missing = visit.line.sectors & ~entry.valid) {
    entry.valid |= missing;
    entry.ready = fetch(visit, missing, visit.time);
  }
  return std::max(entry.ready, visit.time + l1_latency_);
}

double MemorySystem::fetch(const Visit& visit, unsigned sectors, double time) {
  const Stream& stream = traffic_.loads[visit.line.array];
  const double shortening = relief_.cause == Cause::kSerialLoads ? kLoadsInFlight : 1;
  const double in_l2 = l2_.book(time, l2_load_.of(in_pairs(sectors)));
  l2_queue_.load.add(in_l2, l2_load_.of(in_pairs(sectors)) * crowding_);
  const double sent = std::max(in_l2, port_in_.book(time, port_load_.of(sectors)));
  const double from_l2 =
      std::max(sent, time + delay_in(l2_queue_, time) / shortening) + l2_latency_ / shortening;

  Cache::Entry& entry = touch_in_l2(visit);
  const unsigned missing = in_pairs(sectors) & ~entry.valid;
  if (!(sectors & missing) || stream.dram_share == 0) return std::max(from_l2, entry.ready);
  entry.valid |= missing;
  const double cycles = (stream.is_gathered ? dram_gather_ : dram_).of(missing) * stream.dram_share;
  const double read = dram_units_.book(time, cycles);
  dram_queue_.load.add(read, cycles * crowding_);
  dram_bytes_ += count_lanes(missing) * kSectorBytes * stream.dram_share;
  // One that does not wait for main memory is still held up by those in front of it.
  if (random() >= stream.wait_chance) return std::max(from_l2, read - dram_latency_);
  const double queued = std::max({read, sent, time + delay_in(dram_queue_, time) / shortening});
  // Neighbouring lines lie in one channel, and take equally long.
  return entry.ready =
             queued +
             (dram_latency_ - dram_tail_ * (1 + logf(1 - scrambled(visit.key / 2)))) / shortening;
}

double MemorySystem::write_back(const Visit& visit, double time) {
  const Stream& stream = traffic_.stores[visit.line.array];
  Cache::Entry& entry = touch_in_l2(visit);
  const unsigned fresh = visit.line.sectors & ~entry.dirty;
  entry.dirty |= fresh;
  entry.valid |= fresh;
  if (!fresh || stream.dram_share == 0) return time;
  // A sector that nobody completes has to be read first, with its neighbour.
  const unsigned read = stream.leaves_gaps ? in_pairs(fresh) : 0;
  const bool is_alone = visit.line.is_partial && stream.is_sparse;
  const double cycles =
      (is_alone ? dram_scatter_.of(fresh) : dram_.of(fresh) + dram_.of(read)) * stream.dram_share;
  const double written = dram_units_.book(time, cycles);
  dram_queue_.load.add(written, cycles * crowding_);
  dram_bytes_ += (count_lanes(fresh) + count_lanes(read)) * kSectorBytes * stream.dram_share;
  return written;
}

double MemorySystem::store_line(const Visit& visit) {
  const auto& [op, line, key, time] = visit;
  if (op.kind == Kind::kStore) {  // L1 keeps what goes through it
    const bool is_whole = !line.is_partial || line.array == kLocalArray;
    in_l1_.touch(key).valid |= is_whole ? line.sectors : 0;
  }
  const double cycles = l2_store_.of(in_pairs(line.sectors));
  const double in_l2 = l2_.book(time, cycles);
  l2_queue_.load.add(in_l2, cycles * crowding_);
  const double sent = port_out_.book(time, port_store_.of(line.sectors));
  const double done = std::max({in_l2, sent, write_back(visit, time)});
  drained_ = std::max(drained_, done);
  return done;
}

double MemorySystem::update_line(const Visit& visit) {
  const auto& [op, line, key, time] = visit;
  if (relief_.cause == Cause::kAtomics) return time;
  const double cycles = std::max(l2_atomic_.of(line.sectors), l2_atomic_.least * line.packets());
  atomic_busy_ += cycles * crowding_;
  Blame& atomics = blame(Cause::kAtomics, op);
  atomics = {atomics.cycles + cycles, atomics.amount + line.rounds(), atomics.count + 1};
  const double sent = port_out_.book(time, port_store_.of(line.sectors) * line.rounds());
  double done = std::max({l2_.book(time, cycles), sent});
  if (!traffic_.loads[line.array].is_common)
    done = std::max(done, fetch(visit, line.sectors, time) - l2_latency_);
  done = std::max(done, write_back(visit, time));
  drained_ = std::max(drained_, done);
  return done + atomic_latency_;
}

double MemorySystem::spill(const Op& op, double time) {
  blame(Cause::kSpills, op).cycles += op.spill_loads + op.spill_stores * l2_store_.of(0b1111);
  if (relief_.cause == Cause::kSpills) return time;
  const double passed = l1_.book(time, op.spill_loads + op.spill_stores);
  const double in_l2 = l2_.book(time, op.spill_stores * l2_store_.of(0b1111));
  return std::max({time, passed - kL1Backlog, in_l2 - kStoreBacklog});
}

void MemorySystem::add_busy_cycles(std::array<double, kUnits>& busy) const {
  busy[int(Unit::kL1)] = l1_.busy() - shared_atomic_busy_;
  busy[int(Unit::kL2)] = std::max({l2_.busy() - atomic_busy_, port_in_.busy(), port_out_.busy()});
  busy[int(Unit::kDram)] = dram_units_.busy();
  busy[int(Unit::kAtomics)] = std::max(atomic_busy_, shared_atomic_busy_);
}

}  // namespace sim
