// The product's persistent kernel: two consumer warpgroups, and one of producers.
#pragma once

#include <algorithm>
#include <course/detail/product/epilogues.cuh>
#include <course/detail/product/producers.cuh>

namespace course::product {

struct Consumer {
  Shared& shared;
  const Product& p;
  Taps::Item tap_item = 0;
  Windows::Item window_item = 0;
  Barrier *used_tap = nullptr,
          *used_window = nullptr;  // to give back once their products have ended

  __device__ void give_back() {
    if (used_tap) arrive_as_warp(*used_tap);
    if (used_window) arrive_as_warp(*used_window);
    used_tap = used_window = nullptr;
  }

  // A chunk has four k-steps, or if it is the last, perhaps two.
  template <class T, int K_STEPS>
  __device__ void multiply_chunk(Sums& sums, const Tile& tile) {
    const int most_taps = p.taps_in_window(), half = half_of_outputs(), column = first_column();
    for (int first = tile.first_tap; first < tile.end_tap; first += most_taps) {
      const auto& window = shared.windows.wait_until_full(window_item);
      const int taps = min(most_taps, tile.end_tap - first);
#pragma unroll 1
      for (int tap = 0; tap < taps; tap++, tap_item.advance()) {
        const auto& weights = shared.taps.wait_until_full(tap_item)[half];
        begin_products(sums);
#pragma unroll
        for (int k = 0; k < K_STEPS; k++) {
          wgmma_on<T>(sums, swizzled(weights.rows[0], k),
                      swizzled(window.rows[column + tap * p.dilation], k));
        }
        commit_products();
        wait_for_products<1>();
        give_back();
        used_tap = &shared.taps.empty_of(tap_item);
      }
      used_window = &shared.windows.empty_of(window_item);
      window_item.advance();
    }
  }

  template <class T>
  __device__ void multiply(Sums& sums, const Tile& tile) {
    int vectors = p.vectors(std::is_same_v<T, float>);
    for (; vectors > 4; vectors -= 8) multiply_chunk<T, 4>(sums, tile);
    wait_for_products<0>(sums);  // or ptxas would wait after each one
    if (vectors > 0) multiply_chunk<T, 2>(sums, tile);
    wait_for_products<0>(sums);
    give_back();
  }

  template <class Epilogue>
  __device__ void run(bool is_tf32) {
    for (int number = blockIdx.x; number < p.tiles(); number += gridDim.x) {
      const Tile tile(p, number);
      Epilogue epilogue(p, tile);
#ifndef NO_PREFETCH
      Epilogue::prefetch(p, tile);
#endif
      Sums sums = {};
      pin(sums);
      if (is_tf32) {
        multiply<float>(sums, tile);
      } else {
        multiply<Operand>(sums, tile);
      }
#ifdef NO_EPILOGUE
      if (sums[0] == 1234.5f)
#endif
        epilogue.finish(sums, shared, p);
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
  __syncthreads();  // the barriers are set up
  wait_for_previous_kernel();
  const bool is_tf32 = IS_FLOAT32 && __any_sync(ALL_LANES, p.uses_tf32());
  const int producer = warp_number() - CONSUMERS / 32;
  if (producer < 0) {
    grow_registers<232>();
    Consumer{shared, p}.run<Epilogue>(is_tf32);
  } else {
    shrink_registers<40>();
    if (producer < 3) {
      fetch_windows(shared.windows, producer, p, p.vectors(is_tf32));
    } else if (one_lane()) {
      fetch_taps(shared.taps, p, p.chunks(is_tf32));
    }
  }
}

// K * dilation + L and inputs * K * outputs must be under 2^30.
template <class Epilogue>
void multiply(const Product& p, cudaStream_t stream) {
  const int blocks = std::min(p.tiles(), multiprocessors());
  launch(convolve<Epilogue>, blocks, THREADS, 1, true, stream, p, sizeof(Shared));
}

}  // namespace course::product
