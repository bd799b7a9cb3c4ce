// The backward pass on [N, HW, C], tile by tile. Its second pass runs backwards, to find in L2 what was read last.
#pragma once

#include <course/detail/groupnorm/channels_last_tile.cuh>
#include <course/detail/groupnorm/gradients.cuh>

namespace course::groupnorm::backward {

constexpr int ROWS_PER_THREAD = 4;

template <class Tile, bool FINISH>
__global__ void __launch_bounds__(THREADS) tile_by_tile(Pass<typename Tile::Number> p) {
  constexpr int WIDTH = Tile::WIDTH;
  const Tile tile(p.layer, FINISH ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  typename Tile::Vector x[Tile::PER_THREAD], dy[Tile::PER_THREAD];
  wait_for_previous_kernel();
  tile.template load<FINISH>(x, p.layer.x);
  tile.template load<FINISH>(dy, p.dy);
  Channel channels[WIDTH];
  Sums sums[WIDTH] = {}, means[WIDTH] = {};
#pragma unroll
  for (int j = 0; j < WIDTH; j++) {
    channels[j] = Channel(p.layer, tile.sample, min(tile.channel + j, p.layer.C - 1));
    if (FINISH) means[j] = p.means[channels[j].group];
  }

#pragma unroll
  for (int k = 0; k < Tile::PER_THREAD; k++) {
    if (!tile.holds(k)) continue;
    const auto u = x[k].floats().each([&](float v, int j) { return channels[j].u(v); });
    const auto dz = dy[k].floats().each([&](float v, int j) { return channels[j].dz(u.at[j], v); });
    auto dx = [&](float v, int j) { return channels[j].dx(u.at[j], v, means[j]); };
    if (FINISH) tile.store(p.dx, k, dz.each(dx));
#pragma unroll
    for (int j = 0; j < WIDTH; j++) sums[j].add({dz.at[j], dz.at[j] * u.at[j]});
  }

  if constexpr (!FINISH) {
    __shared__ Sums parts[WARPS][Tile::CHANNELS];
    const int lane = threadIdx.x % 32, c = threadIdx.x;
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      const Sums of_warp = {Tile::column_sum(sums[j].dz), Tile::column_sum(sums[j].dz_u)};
      if (lane < Tile::COLUMNS) parts[threadIdx.x / 32][lane * WIDTH + j] = of_warp;
    }
    __syncthreads();  // all warps have written before any reads
    if (c >= min(Tile::CHANNELS, p.layer.C - tile.first_channel)) return;
    Sums of_tile = {};
    for (int warp = 0; warp < WARPS; warp++) of_tile.add(parts[warp][c]);
    p.parts[tile.part(p.layer, c)] = of_tile;
  }
}

template <class Tile>
void launch_tiles(Pass<typename Tile::Number> p, cudaStream_t stream) {
  p.channel_parts = Tile::stretches(p.layer);
  const int blocks = Tile::blocks(p.layer);
  launch(tile_by_tile<Tile, false>, blocks, THREADS, 1, true, stream, p);
  launch(summarise<typename Tile::Number>, p.layer.C + p.layer.N * p.layer.G, THREADS, 1, true,
         stream, p);
  launch(tile_by_tile<Tile, true>, blocks, THREADS, 1, true, stream, p);
}

template <class Number>
void channels_last(const Pass<Number>& p, cudaStream_t stream) {
  using Four = Vector<Number, 4>;
  if (Four::fits(p.layer.C, p.layer.x, p.dy, p.dx)) {
    launch_tiles<Tile<Four, ROWS_PER_THREAD>>(p, stream);
  } else {
    launch_tiles<Tile<Vector<Number, 1>, ROWS_PER_THREAD>>(p, stream);
  }
}

}  // namespace course::groupnorm::backward
