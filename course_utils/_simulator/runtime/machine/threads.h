// The warps and blocks that are running. Clusters run one after another, and a launch without
// clusters has clusters of one block. The whole of a cooperative launch runs as one.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "checks/clock.h"
#include "code/routine.h"

namespace sim {

struct Block;
struct Mbarrier;

enum class State : uint8_t {
  kReady,
  kResting,  // until the other warps have had a turn
  kPolling,  // until another thread has signalled
  kAtExchange,
  kAtWholeWarp,
  kAtBarrier,
  kAtNamedBarrier,
  kAtClusterBarrier,
  kAtWarpgroup,
  kAtRegisters,
  kAtUnwrittenRead,
};

// How a register stands towards wgmma. See checks/product_sums.cpp.
struct SumMark {
  uint32_t product = 0;  // the last to write it
  uint16_t index = 0, count = 0;
  uint32_t fences = 0;  // how many had passed by its last use
};

// One call of a function, by some lanes of a warp.
struct Frame {
  const Routine* routine;
  Frame* caller;
  const Instruction* call;
  unsigned number, depth;
  Lanes lanes;  // that have not returned
  std::vector<Slot> registers;
  std::vector<char> local;  // each lane's part in turn

  // For each slot. While either is kept, instructions run more slowly.
  std::vector<Lanes> undefined;
  std::vector<SumMark> sums;
  bool is_watched;
};

// Lanes that are at the same instruction.
struct Path {
  Frame* frame;
  const Instruction* at;
  Lanes lanes;
  State state = State::kReady;
  uint64_t signals = 0;  // if it polls: how many had been sent when it last looked
};

// What a thread in a waiting loop looked at last.
struct Poll {
  const Instruction* in = nullptr;
  const Mbarrier* barrier = nullptr;
  const Site* site = nullptr;  // if there is no barrier
  size_t offset = 0;
  std::optional<uint32_t> count;  // that it waits for
};

struct Warp {
  Block* block;
  unsigned number;  // in the launch, counting block by block in the order that they run
  unsigned rank;    // in its block
  Lanes live;
  std::vector<Path> paths;  // but for the one that is running
  std::deque<Frame> frames;

  Time synchronised;
  std::vector<View> views;  // each live lane is in one

  Lanes in_cluster_barrier;  // that have arrived at it, and not seen it open
  const Instruction* last_store;
  Lanes last_store_lanes;  // none once they have come to a barrier
  std::vector<Poll> polls;
};

// A thread's number is 32 times its warp's, plus its lane.
struct Thread {
  Warp* warp;
  int lane;

  unsigned number() const { return 32 * warp->number + lane; }
  Lanes bit() const { return Lanes(1) << lane; }
};

struct Block {
  Dim3 index;
  unsigned number, rank;  // in the launch, and among those that are running
  unsigned first_thread;
  std::vector<Warp> warps;
  std::vector<char> shared;
  unsigned live;

  Time synchronised;
  bool has_learned;  // some view holds a clock

  unsigned at_barrier;
  unsigned first_at_barrier, skipper;  // threads
  const Instruction *barrier, *store_of_skipper;
};

struct Cluster {
  std::vector<Block> blocks;
  unsigned first_thread, end_thread;
  unsigned live;
  uint64_t serial = 0;

  bool has_thread(unsigned number) const { return number >= first_thread && number < end_thread; }
};

struct Grid {
  Kernel::Code* kernel;
  Dim3 blocks, threads, cluster;
  bool is_cooperative;  // then the running blocks share no memory and no barrier
  unsigned warps_per_block;
  uint64_t signals_sent;  // changes to what a thread may be polling
  uint64_t serial = 0;
  uint64_t blocks_unnumbered = 0;  // before block 0, where a sample's threads would outrun 32 bits

  unsigned block_of(unsigned thread) const { return thread / 32 / warps_per_block; }
};

struct Running {
  const Instruction* in;
  const Frame* frame;
};

extern Grid grid;
extern Cluster cluster;
extern Running running;

inline unsigned cluster_size() { return grid.is_cooperative ? 1 : cluster.blocks.size(); }
inline unsigned rank_in_cluster(const Block& block) { return grid.is_cooperative ? 0 : block.rank; }

// A value that starts afresh with each cluster, or with each launch.
template <class T, auto& OWNER>
class Scoped {
 public:
  T& operator*() {
    if (serial_ != OWNER.serial) std::tie(value_, serial_) = std::pair(T(), OWNER.serial);
    return value_;
  }
  T* operator->() { return &**this; }

 private:
  T value_ = {};
  uint64_t serial_ = 0;
};

template <class T>
using ClusterState = Scoped<T, cluster>;
template <class T>
using LaunchState = Scoped<T, grid>;

}  // namespace sim
