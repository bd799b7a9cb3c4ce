// Reads a tile of [N, C, L], for a layout in which a position's channels are neighbours.
#pragma once

#include <course/detail/passes/short_tile.cuh>

namespace course::passes {

// A block calls store(sample, position, channel, values) for one tile of x. Unless it is null,
// `sums` gets those of each channel of the tile, as [tiles_along(N, L), C].
template <class Store>
__device__ void turn(const Number* x, int N, int C, int L, unsigned number, float* sums,
                     Store store) {
  __shared__ ChannelsFirst<Number> staged;
  __shared__ float of_warps[THREADS / 32][CHANNELS];
  const Tile tile(number % Tile::count(C, L), C, L);
  Values own = {};
  auto take = [&](int sample, int position, int channel, const Values& values) {
    store(sample, position, channel, values);
    own = own.each([&](float sum, int j) { return sum + values.at[j]; });
  };
  if constexpr (SHORT_SAMPLES) {
    in_short_tile(number, N, C, L, Place::along_channels,
                  [&](Spot at) { take(at.sample, at.position, at.channel, at.read(x)); });
  } else {
    const int sample = number / Tile::count(C, L);
    staged.start_copy(x, N, tile, sample);
    await_tiles();
#pragma unroll
    for (int i = 0; i < PLACES; i++) {
      const Place place = Place::along_channels(i);
      if (!tile.has(place)) continue;
      const Values values = staged.read(x, tile, sample, place);
      take(sample, tile.position(place), tile.channel(place), values);
    }
  }
  if (!sums) return;
#pragma unroll
  for (int j = 0; j < WIDTH; j++) {
    for (int offset : {8, 16}) own.at[j] += __shfl_xor_sync(ALL_LANES, own.at[j], offset);
    if (threadIdx.x % 32 < 8) of_warps[threadIdx.x / 32][threadIdx.x % 8 * WIDTH + j] = own.at[j];
  }
  __syncthreads();  // all are there
  const int channel = tile.first_channel + threadIdx.x;
  if (threadIdx.x >= CHANNELS || channel >= C) return;
  float sum = 0.0f;
  for (const auto& of_warp : of_warps) sum += of_warp[threadIdx.x];
  sums[size_t(number / Tile::across(C)) * C + channel] = sum;
}

}  // namespace course::passes
