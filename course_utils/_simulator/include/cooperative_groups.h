// The cooperative groups that fit inside a block: the block itself, and tiles of up to a warp.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

struct thread_block {
  static void sync(SIM_HERE) { __syncthreads(place); }
  static unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned num_threads() { return size(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
};

template <unsigned SIZE>
struct thread_block_tile {
  static_assert(SIZE <= 32, "the simulator lacks tiles of more than a warp");

  static unsigned size() { return SIZE; }
  static unsigned num_threads() { return SIZE; }
  static unsigned thread_rank() { return thread_block::thread_rank() % SIZE; }
  static unsigned meta_group_rank() { return thread_block::thread_rank() / SIZE; }
  static unsigned meta_group_size() { return (thread_block::size() + SIZE - 1) / SIZE; }

  static void sync() { __syncwarp(mask()); }
  static int any(int vote) { return __any_sync(mask(), vote); }
  static int all(int vote) { return __all_sync(mask(), vote); }
  static unsigned ballot(int vote) { return __ballot_sync(mask(), vote) >> first_lane(); }

#define SIM_TILE_SHUFFLE(name)                          \
  template <class T>                                    \
  static T name(T value, int which) {                   \
    return __##name##_sync(mask(), value, which, SIZE); \
  }
  SIM_TILE_SHUFFLE(shfl)
  SIM_TILE_SHUFFLE(shfl_up)
  SIM_TILE_SHUFFLE(shfl_down)
  SIM_TILE_SHUFFLE(shfl_xor)
#undef SIM_TILE_SHUFFLE

 private:
  static int first_lane() { return sim::lane() & -SIZE; }
  static unsigned mask() { return ~0u >> (32 - SIZE) << first_lane(); }
};

inline thread_block this_thread_block() { return {}; }
inline void sync(thread_block block, SIM_HERE) { block.sync(place); }

template <unsigned SIZE>
thread_block_tile<SIZE> tiled_partition(thread_block) {
  return {};
}

template <unsigned SIZE>
void sync(thread_block_tile<SIZE> tile) {
  tile.sync();
}

}  // namespace cooperative_groups
