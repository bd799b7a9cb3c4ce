// The pieces of the separable block on tensor cores, from lesson 13.
#pragma once

#include <course/fast_gelu.cuh>
#include <course/separable_pack.cuh>

namespace course::separable::tensor {

// Four lanes share a hidden channel's window, and each has a run of neighbouring positions.
constexpr int POSITIONS = 64, WINDOW = 72, RUN = WINDOW / 4;

using Tile = TileOf<POSITIONS, WINDOW>;
using WindowRow = Packet[WINDOW];      // 8 input channels
using HiddenRow = Packet[WINDOW + 1];  // 8 hidden ones; an odd length spreads stores over the banks
using Wide = float[WINDOW / 8][4];     // a warp's 16 hidden channels, before the filter
using Sums = float[4][POSITIONS / 8][4];  // its 64 outputs

// For each position, in shared memory. Neither product mixes positions, so each can have scales of
// its own, and a huge value costs the others no digits.
struct Scales {
  const float *unscale_x, *hidden;
};

// Every thread gives the largest x that it has met at positions threadIdx.x % 8 + 8 * j.
template <class Range>
__device__ Scales choose_scales(float (&largest)[WINDOW / 8], float4* of_each_warp,
                                const Layer& layer, const Packed& packed) {
  __shared__ __align__(8) float unscale_x[WINDOW], hidden[WINDOW];
#pragma unroll
  for (int j = 0; j < WINDOW / 8; j++) {
    largest[j] = fmaxf(largest[j], __shfl_xor_sync(ALL_LANES, largest[j], 8));
    largest[j] = fmaxf(largest[j], __shfl_xor_sync(ALL_LANES, largest[j], 16));
    float* four = reinterpret_cast<float*>(of_each_warp + threadIdx.x % 8 + 8 * j);
    if (threadIdx.x % 32 < 8) four[threadIdx.x / 32] = largest[j];
  }
  // Hidden values are at most `gain` times the largest x that their filter reaches, plus `offset`.
  float gain = 0.0f, offset = 0.0f;
  for (int e = threadIdx.x; e < layer.E; e += THREADS) {
    const Sizes sizes = packed.sizes[e];
    gain = fmaxf(gain, Range::bound({sizes.pointwise, 0.0f, sizes.depthwise, 0.0f}, 1.0f));
    offset = fmaxf(offset, Range::bound(sizes, 0.0f));
  }
  gain = block_max<THREADS>(gain);  // its barriers serve `of_each_warp` too
  offset = block_max<THREADS>(offset);
  if (const int p = threadIdx.x; p < WINDOW) {
    float reached = 0.0f;
    for (int q = p; q < min(p + layer.K, WINDOW); q++) {
      reached = fmaxf(reached, max_of(of_each_warp[q]));
    }
    unscale_x[p] = undoing(Range::scale_for(max_of(of_each_warp[p])));
    hidden[p] = Range::scale_for(gain * reached + offset);
  }
  __syncthreads();  // the scales are there, and all have finished with `of_each_warp`
  return {unscale_x, hidden};
}

// Puts x in the window as scaled float16, and ends with a barrier. The first SLAB channels wait in
// registers while the scales are chosen, and so are read only once.
template <class Range>
__device__ Scales load_window(WindowRow* window, const Layer& layer, const Packed& packed,
                              const Tile& tile) {
  constexpr int SLAB = 2 * THREADS;
  const int vector = threadIdx.x / 8, column = threadIdx.x % 8;
  float v[2][WINDOW / 8][8], largest[WINDOW / 8] = {};
  auto load = [&](int c0) {
#pragma unroll
    for (int i = 0; i < 16; i++) {
      const int c = c0 + i / 8 * THREADS + 8 * vector + i % 8, at = tile.window_start + column;
      const int length = c < layer.C ? layer.L : 0;
      const float* x = layer.x + tile.sample + (c * layer.L + at);
#pragma unroll
      for (int j = 0; j < WINDOW / 8; j++) {
        v[i / 8][j][i % 8] = is_inside(at + 8 * j, length) ? x[8 * j] : 0.0f;
        largest[j] = fmaxf(largest[j], fabsf(v[i / 8][j][i % 8]));
      }
    }
  };
#pragma unroll 1
  for (int c0 = (layer.C - 1) / SLAB * SLAB; c0 >= 0; c0 -= SLAB) load(c0);
  const Scales scales =
      choose_scales<Range>(largest, reinterpret_cast<float4*>(window), layer, packed);

#pragma unroll 1
  for (int c0 = 0; c0 < layer.C; c0 += SLAB) {
    if (c0 > 0) load(c0);
#pragma unroll
    for (int i = 0; i < 2 * (WINDOW / 8); i++) {
      const int row = (c0 + i % 2 * THREADS) / 8 + vector;
      const float *u = v[i % 2][i / 2], scale = undoing(scales.unscale_x[column + i / 2 * 8]);
      auto word = [&](int w) { return to_f16_pair(u[2 * w] * scale, u[2 * w + 1] * scale); };
      if (row < packed.turns * (DEPTH / 8)) {
        const Packet converted = {{word(0), word(1), word(2), word(3)}};
        window[row][column + i / 2 * 8] = converted;
      }
    }
  }
  __syncthreads();  // the window is there
  return scales;
}

// Starts to copy the part of each Channel that K taps use.
__device__ inline void fetch_channels(Channel* channels, int chunk, int K, const Packed& packed) {
  const unsigned vectors = parts_of(3 + K, 4);
  for (unsigned i = threadIdx.x; i < CHUNK * vectors; i += THREADS) {
    const Channel* from = packed.channels + chunk * CHUNK + i / vectors;
    copy_async(reinterpret_cast<Packet*>(channels + i / vectors) + i % vectors,
               reinterpret_cast<const Packet*>(from) + i % vectors);
  }
  commit_copies();
}

// The first product. Columns 2t and 2t + 1 of tile j are positions RUN * t + 2 * j and the next.
__device__ inline void expand(Wide& wide, const WindowRow* window, int chunk,
                              const Packed& packed) {
  const int lane = threadIdx.x % 32, start = lane % 8 / 2 * RUN + lane % 2;
#pragma unroll 4  // so that later k-steps' weights are already on their way
  for (int k_step = 0; k_step < packed.turns; k_step++) {
    const Fragments& weights = packed.pointwise[chunk * packed.turns + k_step];
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      const Packet first = weights[i][threadIdx.x], second = weights[i + 1][threadIdx.x];
#pragma unroll
      for (int j = 0; j < WINDOW / 8; j++) {
        unsigned b[4];
        load_matrices(b, &window[8 * k_step + 2 * i + lane / 8][start + 2 * j]);
        mma_f16(wide[j], first.words, b[0], b[1]);
        mma_f16(wide[j], second.words, b[2], b[3]);
      }
    }
  }
}

// Adds taps[k] times the value k places on to each sum. The run slides left, and is used up.
__device__ inline void slide(float (&sums)[RUN], float (&run)[RUN], const float* taps, int K) {
#pragma unroll
  for (int k = 0; k < K; k++) {
#pragma unroll
    for (int i = 0; i < RUN; i++) sums[i] += taps[k] * run[i];
    if (k == K - 1) break;
    const float next = __shfl_down_sync(ALL_LANES, run[0], 1);
#pragma unroll
    for (int i = 0; i < RUN; i++) run[i] = i + 1 < RUN ? run[i + 1] : next;
  }
}

// The bias, the padding, the filter and GELU, in registers. The results go to `hidden` as float16.
template <float (*ACTIVATE)(float) = fast_gelu>
__device__ void filter(HiddenRow* hidden, const Wide& wide, const Channel* channels, int K,
                       Scales scales, const Layer& layer, const Tile& tile) {
  const int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, start = threadIdx.x % 4 * RUN;
  float sums[2][RUN];
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const Channel& channel = channels[16 * warp + 8 * half + g];
    float run[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const float unscale = unscale_in(channel.unscale) * scales.unscale_x[start + i];
      run[i] = wide[i / 2][2 * half + i % 2] * unscale + channel.pointwise_bias;
      sums[half][i] = channel.depthwise_bias;
    }
    const int first = -tile.window_start - start, end = first + layer.L;
    if (tile.window_start < 0 || tile.window_start + WINDOW > layer.L) {
#pragma unroll
      for (int i = 0; i < RUN; i++) {
        if (i < first || i >= end) run[i] = 0.0f;
      }
    }
    slide(sums[half], run, channel.taps, K);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      sums[half][i] = ACTIVATE(sums[half][i]) * balance_in(channel.unscale);
    }
  }
#pragma unroll
  for (int i = 0; i < RUN; i++) {
    const float scale = scales.hidden[start + i];
    hidden[2 * warp + g / 4][start + i].words[g % 4] =
        to_f16_pair(sums[0][i] * scale, sums[1][i] * scale);
  }
}

// Adds this chunk's share of the second product to the sums.
__device__ inline void project_back(Sums& sums, const HiddenRow* hidden, int chunk,
                                    const Packed& packed, const Tile& tile) {
  const int lane = threadIdx.x % 32;
  const Fragments* weights =
      packed.project + (tile.first_output / OUTPUTS * packed.chunks + chunk) * (CHUNK / 16);
#pragma unroll
  for (int k_step = 0; k_step < CHUNK / 16; k_step++) {
    Packet a[4];
#pragma unroll
    for (int i = 0; i < 4; i++) a[i] = weights[k_step][i][threadIdx.x];
#pragma unroll
    for (int j = 0; j < POSITIONS / 8; j += 2) {
      unsigned b[4];
      load_matrices(b, &hidden[2 * k_step + lane / 8 % 2][8 * j + lane / 16 * 8 + lane % 8]);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        mma_f16(sums[i][j], a[i].words, b[0], b[1]);
        mma_f16(sums[i][j + 1], a[i].words, b[2], b[3]);
      }
    }
  }
}

}  // namespace course::separable::tensor
