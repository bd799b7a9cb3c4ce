// Where a replayed warp has got to, and what it is still waiting for.
#pragma once

#include <deque>

#include "timing/memory_system.h"

namespace sim {

// Asynchronous work that is committed in groups, and waited for by them.
class Groups {
 public:
  void add(double done) { latest_ = std::max(latest_, done); }
  void commit() { committed_.push_back(latest_); }
  double latest() const { return latest_; }

  // When all but the newest so many are done. With -1, so is what has not been committed.
  double done_but(int pending) {
    double done = pending < 0 ? latest_ : 0;
    for (; ssize(committed_) > std::max(pending, 0); committed_.pop_front()) {
      done = std::max(done, committed_.front());
    }
    return done;
  }

 private:
  double latest_ = 0;
  std::deque<double> committed_;
};

struct RegisterState {
  double ready = 0;
  const Op* load = nullptr;  // from global memory, if that is where its value comes from
};

struct BlockState;

struct WarpState {
  BlockState* block;
  const WarpTrace* trace;
  unsigned scheduler;
  size_t next = 0;

  double region_start = 0, last_issue = 0;
  double last_store[2] = {};  // to global memory, and to shared: no load there may pass it
  std::vector<RegisterState> registers;
  std::vector<double> loading;  // when each load of this region is done
  unsigned iterations = 0, accesses = 0;

  Groups copies, products;
  double last_bulk_copy = 0;
  const Op* last_op = nullptr;
};

struct GateState {
  uint32_t arrivals = 0;
  double time = 0;
  const Op* copy = nullptr;  // if one is the last to arrive
  std::vector<WarpState*> waiting;
};

struct BlockState {
  const BlockTrace* trace;
  Instance instance;
  unsigned unfinished;
  double end;
  std::vector<WarpState> warps;
  std::vector<GateState> gates;
};

}  // namespace sim
