// A tile for samples that would leave most of a Tile empty: its positions run on from one sample
// into the next. In [N, C, L] a sample's part of it is contiguous, so plain loads share L1's lines.
#pragma once

#include <course/detail/passes/tile.cuh>

#ifndef SHORT_SAMPLES
#define SHORT_SAMPLES false
#endif

namespace course::passes {

// Where a thread's values lie in the batch.
struct Spot {
  int C, L, sample, position, channel;

  // Of [N, C, L], or without `is_batch` of [C, L]. Channels beyond the last are zeros.
  template <class T>
  __device__ Values read(const T* array, bool is_batch = true) const {
    array += (is_batch ? size_t(sample) * C * L : 0) + (channel * L + position);
    return Values{}.each([&](float, int j) { return widen(channel + j < C ? array[j * L] : T{}); });
  }

  __device__ void store(Number* array, const Values& values) const {
    store_channels(array + size_t(sample) * C * L + (channel * L + position), C, L, channel,
                   values);
  }
};

// Calls visit(spot) for each of a thread's places in that tile.
template <class Visit>
__device__ void in_short_tile(unsigned number, int N, int C, int L, Place (*place_of)(int),
                              Visit visit) {
  const Tile tile(number, C, N * L);
#pragma unroll
  for (int i = 0; i < PLACES; i++) {
    const Place place = place_of(i);
    const unsigned row = tile.position(place);
    if (tile.has(place)) visit(Spot{C, L, int(row / L), int(row % L), tile.channel(place)});
  }
}

// How many tiles, of this build's kind, cover the positions of a batch.
__host__ __device__ inline int tiles_along(int N, int L) {
  return SHORT_SAMPLES ? parts_of(N * L, POSITIONS) : N * parts_of(L, POSITIONS);
}

inline int tiles_of(int N, int C, int L) { return Tile::across(C) * tiles_along(N, L); }

}  // namespace course::passes
