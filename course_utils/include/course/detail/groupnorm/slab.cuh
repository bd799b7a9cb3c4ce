// A block's share of a channels-last tensor in the forward pass.
//
// A slab is some whole groups of one sample, at all positions. A team of blocks divides its rows.
// A thread keeps to one vector of channels, which reaches into two groups at most.
#pragma once

#include <course/detail/groupnorm/layer.cuh>
#include <course/slices.cuh>

namespace course::groupnorm::channels_last {

constexpr int MOST_THREADS = 512, MOST_GROUPS = 32;  // of a block and of a slab
#ifndef GN_BATCH
#define GN_BATCH 8
#endif
constexpr int BATCH = GN_BATCH;  // rows that a thread loads together

// Divides by a multiplication, since a small kernel's time is its longest chain of instructions.
struct Divisor {
  unsigned value, reciprocal;

  Divisor(unsigned value = 1) : value(value), reciprocal((1u << 31) / value + 1) {}
  __device__ int into(unsigned small) const { return __umulhi(2 * small, reciprocal); }
};

struct Plan {
  int slabs, team, threads;
  bool in_grid;  // a team is no cluster, and waits at a barrier for the whole grid
  int kept;  // batches that wait in shared memory. The last waits in registers, and the rest in L2.
  int uncached;                       // the first batches, for which L2 need not make room
  int groups, rows_at_once, stretch;  // a block's rows
  Divisor width, columns, span;       // a group has `width` channels, in `span` columns at most
};

template <class Vector>
struct Slab {
  static constexpr int WIDTH = Vector::WIDTH;

  int number, rank;  // of the team, and of this block in it
  int channel, group,
      in_first;   // of this thread: `in_first` of its channels are in that group of the slab
  int rows_left;  // from its first
  int batches, rows_at_once;
  size_t first, step;  // in vectors

  __device__ Slab(const Layer<typename Vector::Number>& layer, const Plan& plan) {
    number = blockIdx.x / plan.team, rank = blockIdx.x % plan.team,
    rows_at_once = plan.rows_at_once;
    const int row = plan.columns.into(threadIdx.x),
              own = (threadIdx.x - row * plan.columns.value) * WIDTH;
    const int rows = min(plan.stretch, layer.HW - rank * plan.stretch);
    channel = unsigned(number) % plan.slabs * plan.columns.value * WIDTH + own;
    group = plan.width.into(own), in_first = min((group + 1) * plan.width.value - own, WIDTH);
    rows_left = row < rows_at_once ? rows - row : 0;
    batches = unsigned(max(rows - 1, 0)) / (rows_at_once * BATCH) + 1;
    const size_t position =
        size_t(unsigned(number) / plan.slabs) * layer.HW + rank * plan.stretch + row;
    first = (position * layer.C + channel) / WIDTH, step = size_t(rows_at_once) * layer.C / WIDTH;
  }

  __device__ bool holds(int batch, int k) const {
    return k * rows_at_once < rows_left - batch * BATCH * rows_at_once;
  }
  __device__ size_t at(int batch, int k) const { return first + (batch * BATCH + k) * step; }
};

}  // namespace course::groupnorm::channels_last
