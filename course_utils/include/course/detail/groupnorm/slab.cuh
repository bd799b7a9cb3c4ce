// A block's share of a channels-last tensor in the forward pass.
//
// A thread keeps to one vector of channels, which reaches into two groups at most.
#pragma once

#include <course/detail/groupnorm/slab_plan.cuh>

namespace course::groupnorm::channels_last {

// Of some values and of their squares. In double, the variance survives the subtraction, and one
// round of shuffles does what Chan's merge needs two for.
struct alignas(16) Sums {
  double values, squares;

  __device__ void add(Sums other) { values += other.values, squares += other.squares; }

  // Of `count` values, from the sums of their differences from `origin`.
  __device__ void add(int count, double origin, double differences, double their_squares) {
    const double sum = differences + count * origin;
    add({sum, their_squares + origin * (differences + sum)});
  }

  __device__ Sums of_warp() const {
    Sums all = *this;
    for (int offset = 16; offset > 0; offset /= 2) {
      all.add({__shfl_xor_sync(ALL_LANES, all.values, offset),
               __shfl_xor_sync(ALL_LANES, all.squares, offset)});
    }
    return all;
  }

  __device__ Statistics statistics(double share, float eps) const {
    const double mean = values * share;
    const float variance = squares * share - mean * mean;
    return {float(mean), rsqrtf((variance < 0.0f ? 0.0f : variance) + eps)};
  }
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
    const int row = plan.columns.into(threadIdx.x);
    const int own = (threadIdx.x - row * plan.columns.value) * WIDTH;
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

// Adds a batch to the sums of the thread's two groups. Its differences are small, so float serves.
template <class Vector>
__device__ void add_batch(Sums (&sums)[2], const Vector (&values)[BATCH], const Slab<Vector>& slab,
                          int batch) {
  constexpr int WIDTH = Vector::WIDTH;
  const Floats<WIDTH> row = values[0].floats();
  const float origins[2] = {row.at[0], row.at[WIDTH - 1]};
  const Floats<WIDTH> origin =
      row.each([&](float, int j) { return j < slab.in_first ? origins[0] : origins[1]; });
  Floats<WIDTH> differences = {}, squares = {};
  int rows = 0;
#pragma unroll
  for (; rows < BATCH && slab.holds(batch, rows); rows++) {
    const Floats<WIDTH> v = values[rows].floats();
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      const float difference = v.at[j] - origin.at[j];
      differences.at[j] += difference, squares.at[j] += difference * difference;
    }
  }
#pragma unroll
  for (int i = 0; i < 2; i++) {
    auto own = [&](float value, int j) { return (j < slab.in_first) == (i == 0) ? value : 0.0f; };
    sums[i].add(rows * (i ? WIDTH - slab.in_first : slab.in_first), origins[i],
                differences.each(own).total(), squares.each(own).total());
  }
}

}  // namespace course::groupnorm::channels_last
