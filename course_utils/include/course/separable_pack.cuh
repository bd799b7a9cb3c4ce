// Packs the separable block's parameters for the tensor cores.
#pragma once

#include <course/detail/balance.cuh>
#include <course/detail/scratch.cuh>
#include <course/ptx.cuh>
#include <course/separable_layer.cuh>
#include <type_traits>

namespace course::separable::tensor {

constexpr int CHUNK = 16 * WARPS;  // hidden channels at a time: the rows of one mma for each warp
constexpr int DEPTH = 64;          // input channels in one k-step of the first product

// What the filter needs to know of a hidden channel.
struct alignas(16) Channel {
  float unscale, pointwise_bias, depthwise_bias, taps[MOST_TAPS];
};

// Of a hidden channel: the sums of the sizes of its weights, and the sizes of its biases.
struct alignas(16) Sizes {
  float pointwise, pointwise_bias, depthwise, depthwise_bias;
};

// A range says by what to scale numbers, and how large a hidden channel can get.
struct Scaled {
  __device__ static float scale_for(float largest) { return float16_scale(largest); }
  __device__ static float bound(Sizes sizes, float largest_x) {
    const float before_filter = sizes.pointwise * largest_x + sizes.pointwise_bias;
    return sizes.depthwise * before_filter + sizes.depthwise_bias;
  }
};

// The same, and each hidden channel has a balance, which lies in its `unscale`.
struct Balanced : Scaled {};

struct Unscaled : Scaled {
  __device__ static float scale_for(float) { return 1.0f; }
};

// Four fragments of A for each thread, so that a warp reads 512 consecutive bytes at a time.
using Fragments = Packet[4][THREADS];

// The scratch memory. Channels beyond the layer's own are packed as zeros.
struct Packed {
  int chunks, turns;     // `turns` is the number of k-steps in the first product
  Fragments* pointwise;  // [chunks, turns]: a warp's 16 hidden channels, by 4 times 16 inputs
  Fragments* project;    // [tiles of outputs, hidden / 16]: its 4 times 16 outputs, by 16 hidden
  Channel* channels;
  Sizes* sizes;
  float* unscale;  // for each output
  size_t bytes;
};

inline Packed lay_out(void* scratch, int C, int E, int K) {
  require_sizes(C, E, K);
  Packed p = {parts_of(E, CHUNK), parts_of(C, DEPTH)};
  Scratch memory(scratch);
  memory.take(p.pointwise, p.chunks * p.turns);
  memory.take(p.project, parts_of(C, OUTPUTS) * p.chunks * (CHUNK / 16));
  memory.take(p.channels, p.chunks * CHUNK);
  memory.take(p.sizes, p.chunks * CHUNK);
  memory.take(p.unscale, parts_of(C, OUTPUTS) * OUTPUTS);
  p.bytes = memory.bytes;
  return p;
}

// Where mma wants this word of this row of A, among one warp's vectors.
__device__ inline unsigned& word_of(Packet* fragment, int row, int word) {
  return fragment[row % 8 * 4 + word % 4].words[row / 8 + word / 4 * 2];
}

template <class Range>
__device__ void pack_hidden_channel(const Layer& layer, const Packed& packed, int e) {
  const int C = e < layer.E ? layer.C : 0, k = threadIdx.x;
  const float* row = layer.pointwise + min(e, layer.E - 1) * layer.C;
  const float scale = Range::scale_for(largest_of<THREADS>([&](int c) { return row[c]; }, C));
  float weights = 0.0f;
  for (int c = 2 * threadIdx.x; c < packed.turns * DEPTH; c += 2 * THREADS) {
    const float first = c < C ? row[c] : 0.0f, second = c + 1 < C ? row[c + 1] : 0.0f;
    Packet* fragment = packed.pointwise[e / CHUNK * packed.turns + c / DEPTH][c / 16 % 4];
    word_of(fragment + e / 16 % WARPS * 32, e % 16, c / 2 % 8) =
        to_f16_pair(first * scale, second * scale);
    weights += fabsf(first) + fabsf(second);
  }
  const float tap = C && k < layer.K ? layer.depthwise[e * layer.K + k] : 0.0f;
  const float taps = block_sum(fabsf(tap));
  weights = block_sum(weights);

  Channel& channel = packed.channels[e];
  if (k < MOST_TAPS) channel.taps[k] = tap;
  if (k > 0) return;
  channel.pointwise_bias = C ? layer.pointwise_bias[e] : 0.0f;
  channel.depthwise_bias = C ? layer.depthwise_bias[e] : 0.0f;
  Sizes sizes = {weights, fabsf(channel.pointwise_bias), taps, reach_of(channel.depthwise_bias)};
  const float balance =
      std::is_same_v<Range, Balanced> ? balance_for(Scaled::bound(sizes, 1.0f)) : 1.0f;
  sizes.depthwise *= balance, sizes.depthwise_bias *= balance;
  channel.unscale = with_balance(1.0f / scale, balance);
  packed.sizes[e] = sizes;
}

// A word holds hidden channels e and e + 8, since those are the two that one lane filters.
template <class Range>
__device__ void pack_output(const Layer& layer, const Packed& packed, int o) {
  const int E = o < layer.C ? layer.E : 0, padded = packed.chunks * CHUNK;
  const float* row = layer.project + min(o, layer.C - 1) * layer.E;
  auto weight = [&](int e) {
    return e < E ? row[e] * undoing(balance_in(packed.channels[e].unscale)) : 0.0f;
  };
  const float scale = Range::scale_for(largest_of<THREADS>(weight, E));
  if (threadIdx.x == 0) packed.unscale[o] = 1.0f / scale;
  for (int word = threadIdx.x; word < padded / 2; word += THREADS) {
    const int e = word / 8 * 16 + word % 8;
    const float first = weight(e), second = weight(e + 8);
    Packet* fragment = packed.project[(o / OUTPUTS * padded + e) / 16][o / 16 % 4];
    word_of(fragment + o / 64 % WARPS * 32, o % 16, word % 8) =
        to_f16_pair(first * scale, second * scale);
  }
}

// A block for each row of the first matrix, and in a second launch of the second.
template <void pack_row(const Layer&, const Packed&, int)>
__global__ void __launch_bounds__(THREADS) pack(Layer layer, Packed packed) {
  pack_row(layer, packed, blockIdx.x);
}

}  // namespace course::separable::tensor
