// The product's producers: one thread for the weights, and a warp for each slot of the windows.
#pragma once

#include <course/detail/product/layout.cuh>

namespace course::product {

__device__ inline void fetch_taps(Taps& taps, const Product& p, int chunks) {
  Taps::Item n = 0;
  for (int number = blockIdx.x; number < p.tiles(); number += gridDim.x) {
    const Tile tile(p, number);
    const Chunk<64>* weights = p.weights + size_t(tile.first_output / 64) * chunks * p.K;
    for (int chunk = 0; chunk < chunks; chunk++, weights += p.K) {
#pragma unroll 1
      for (int tap = tile.first_tap; tap < tile.end_tap; tap++, n.advance()) {
        auto& halves = taps.wait_until_empty(n);
        arrive_expecting(taps.full_of(n), sizeof halves);
#pragma unroll
        for (int i = 0; i < OUTPUTS / 64; i++) {
          copy_bulk(&halves[i], weights + i * chunks * p.K + tap, sizeof halves[i],
                    taps.full_of(n));
        }
      }
    }
  }
}

// These copies, unlike bulk ones, can swizzle, and fill in the padding.
__device__ inline void fetch_windows(Windows& windows, int slot, const Product& p, int vectors) {
  const int own_row = threadIdx.x % 32 / 8, own_vector = threadIdx.x % 8;
  const int most_taps = p.taps_in_window();
  Windows::Item n = 0;
  for (int number = blockIdx.x; number < p.tiles(); number += gridDim.x) {
    const Tile tile(p, number);
    const auto* sample = (const Packet*)p.activations + size_t(tile.sample) * p.L * vectors;
    for (int first = 0; first < vectors; first += 8) {
      for (int tap = tile.first_tap; tap < tile.end_tap; tap += most_taps, n.advance()) {
        if (n.slot != slot) continue;
        const int rows = LENGTH + (min(most_taps, tile.end_tap - tap) - 1) * p.dilation;
        const unsigned length = first + own_vector < vectors ? p.L : 0;
        const int start = tile.origin + tap * p.dilation + own_row;
        const Packet* from = sample + (ptrdiff_t(start) * vectors + first + own_vector);
        auto& window = windows.wait_until_empty(n);
        Packet* to[2] = {&window.at(own_row, own_vector), &window.at(own_row + 4, own_vector)};
#pragma unroll 4
        for (int row = 0; row < rows; row += 8) {
#pragma unroll
          for (int i = 0; i < 2; i++, from += 4 * vectors) {
            copy_async(to[i] + 8 * row, from, unsigned(start + row + 4 * i) < length);
          }
        }
        commit_copies();
        wait_for_copies<0>();
        publish_stores();
        arrive_as_warp(windows.full_of(n));
      }
    }
  }
}

}  // namespace course::product
