// The product's persistent kernel: two consumer warpgroups, a warp that fetches the windows, and a
// thread that fetches the weights.
#pragma once

#include <algorithm>
#include <course/detail/product/epilogues.cuh>

namespace course::product {

__device__ inline void fetch_taps(Taps& taps, const Product& p, int chunks) {
  Taps::Item n = 0;
  for (int job = blockIdx.x; job < p.jobs(); job += gridDim.x) {
    const Tile tile(p, job, chunks);
    const Weights* weights = p.weights + (tile.first_output / 64 * chunks + tile.first_chunk) * p.K;
    for (int chunk = tile.first_chunk; chunk < tile.end_chunk; chunk++, weights += p.K) {
#pragma unroll 1
      for (int tap = tile.first_tap; tap < tile.end_tap; tap++, n.advance()) {
        auto& halves = taps.wait_until_empty(n);
        arrive_expecting(taps.full_of(n), sizeof halves);
#pragma unroll
        for (int i = 0; i < OUTPUTS / 64; i++) {
          copy_bulk(halves[i], weights + i * chunks * p.K + tap, sizeof(Weights), taps.full_of(n));
        }
      }
    }
  }
}

__device__ inline void fetch_windows(Windows& windows, const Product& p, const Chunked& from) {
  const int most_taps = p.taps_in_window(), length = p.batch.length();
  Windows::Item n = 0;
  for (int job = blockIdx.x; job < p.jobs(); job += gridDim.x) {
    const Tile tile(p, job, from.chunks());
    for (int chunk = tile.first_chunk; chunk < tile.end_chunk; chunk++) {
      for (int tap = tile.first_tap; tap < tile.end_tap; tap += most_taps, n.advance()) {
        const int rows = min(LENGTH, length - tile.first_position) +
                         (min(most_taps, tile.end_tap - tap) - 1) * p.dilation;
        fetch_rows(windows.wait_until_empty(n), from.plane(tile.sequence, chunk), length,
                   tile.origin + tap * p.dilation, rows, windows.full_of(n));
      }
    }
  }
}

struct Consumer {
  Shared& shared;
  const Product& p;
  Taps::Item tap_item = 0;
  Windows::Item window_item = 0;
  int used_tap = -1, used_window = -1;  // slots to give back once their products have ended

  __device__ void give_back() {
    if (used_tap >= 0) arrive_as_warp(shared.taps.empty[used_tap]);
    if (used_window >= 0) arrive_as_warp(shared.windows.empty[used_window]);
    used_tap = used_window = -1;
  }

  // A chunk has four k-steps of 32 bytes, or if it is the last, perhaps fewer.
  template <class T, int K_STEPS>
  __device__ void multiply_chunk(Sums& sums, const Tile& tile) {
    const int most_taps = p.taps_in_window(), half = half_of_outputs(), column = first_column();
    for (int first = tile.first_tap; first < tile.end_tap; first += most_taps) {
      const Row* rows = shared.windows.wait_until_full(window_item) +
                        lead(tile.origin + first * p.dilation) + column;
#pragma unroll 1
      for (int left = min(most_taps, tile.end_tap - first); left > 0; left--, rows += p.dilation) {
        const Row* weights = shared.taps.wait_until_full(tap_item)[half];
        begin_products(sums);
#pragma unroll
        for (int k = 0; k < K_STEPS; k++) {
          wgmma_on<T>(sums, swizzled(weights, 2 * k), swizzled(rows, 2 * k));
        }
        commit_products();
        wait_for_products<1>();
        give_back();
        used_tap = tap_item.slot;
        tap_item.advance();
      }
      used_window = window_item.slot;
      window_item.advance();
    }
  }

  template <class T, class Epilogue>
  __device__ void multiply(Sums& sums, Epilogue& epilogue, const Tile& tile) {
    int steps = min(parts_of(p.inputs, 32 / sizeof(T)), 4 * tile.end_chunk) - 4 * tile.first_chunk;
#pragma unroll
    for (int part = 0; part < Epilogue::AHEAD; part++) {
      epilogue.fetch(p, part);
      if (part + 1 < Epilogue::AHEAD && steps > 4) multiply_chunk<T, 4>(sums, tile), steps -= 4;
    }
    for (; steps >= 4; steps -= 4) multiply_chunk<T, 4>(sums, tile);
    wait_for_products<0>(sums);  // or ptxas would wait after each one
    if (steps == 3) multiply_chunk<T, 3>(sums, tile);
    wait_for_products<0>(sums);
    if (steps == 2) multiply_chunk<T, 2>(sums, tile);
    wait_for_products<0>(sums);
    if (steps == 1) multiply_chunk<T, 1>(sums, tile);
    wait_for_products<0>(sums);
    give_back();
  }

  template <class Epilogue>
  __device__ void run(bool is_tf32) {
    for (int job = blockIdx.x; job < p.jobs(); job += gridDim.x) {
      const Tile tile(p, job, p.activations(is_tf32).chunks());
      Epilogue epilogue(p, tile);
      Sums sums = {};
      pin(sums);
      if (is_tf32) {
        multiply<float>(sums, epilogue, tile);
      } else {
        multiply<Operand>(sums, epilogue, tile);
      }
      if (make_whole(sums, p, job)) epilogue.finish(sums, shared, p);
    }
  }
};

template <class Epilogue>
__global__ void __launch_bounds__(THREADS, 1) convolve(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) Shared memory[];
  Shared& shared = memory[0];
  if (threadIdx.x == 0) {
    shared.taps.set_up(1, CONSUMERS / 32);
    shared.windows.set_up(1, CONSUMERS / 32);
  }
  // A short window leaves old rows behind it, which feed only sums that are dropped.
  Packet* windows = shared.windows.slots[0][0].vectors;
  for (int i = threadIdx.x; i < sizeof shared.windows.slots / sizeof(Packet); i += THREADS) {
    windows[i] = {};
  }
  publish_stores();
  __syncthreads();  // the barriers are set up, and no row is unwritten
  wait_for_previous_kernel();
  const bool is_tf32 = IS_FLOAT32 && __any_sync(ALL_LANES, p.uses_tf32());
  const int producer = warp_number() - CONSUMERS / 32;
  if (producer < 0) {
    grow_registers<232>();
    Consumer{shared, p}.run<Epilogue>(is_tf32);
  } else {
    shrink_registers<40>();
    if (producer == 0) fetch_windows(shared.windows, p, p.activations(is_tf32));
    if (producer == 1 && one_lane()) fetch_taps(shared.taps, p, p.activations(is_tf32).chunks());
  }
}

// K * dilation + N * L and inputs * K * outputs must be under 2^30.
template <class Epilogue>
void multiply(const Product& p, cudaStream_t stream) {
  const int blocks = std::min(p.jobs(), multiprocessors());
  launch(convolve<Epilogue>, blocks, THREADS, 1, true, stream, p, sizeof(Shared));
}

}  // namespace course::product
