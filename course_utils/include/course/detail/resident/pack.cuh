// Packs one layer's parameters in the order that the resident kernel reads them.
#pragma once

#include <course/detail/resident/layout.cuh>

namespace course::resident {

// The norm's parameters are [C, L], weight is [C, C, K] and bias [C].
struct Layer {
  const float *norm_weight, *norm_bias, *weight, *bias;
  int number, dilation;
  float eps;
};

__device__ inline Range pack_norm(const Tower& tower, const Layer& layer, int tile, int k_step) {
  const int first = 16 * k_step + threadIdx.x / POSITIONS * 8;
  const int position = tile * POSITIONS + threadIdx.x % POSITIONS;
  float w[8], b[8];
  Range range;
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const bool exists = first + i < tower.C && position < tower.L;
    w[i] = exists ? __ldcs(layer.norm_weight + (first + i) * tower.L + position) : 0.0f;
    b[i] = exists ? __ldcs(layer.norm_bias + (first + i) * tower.L + position) : 0.0f;
    range.add(w[i], b[i]);
  }
  const size_t at = (size_t(layer.number) * tower.tiles + tile) * tower.k_steps() + k_step;
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    tower.norms[at].pairs[i / 2][threadIdx.x] = {w[i], w[i + 1], b[i], b[i + 1]};
  }
  return range.of_block();
}

// In both formats, since the choice depends on what other blocks find.
__device__ inline Range pack_output(const Tower& tower, const Layer& layer, int output) {
  const int C = output < tower.C ? tower.C : 0, K = tower.K;
  const float* row = layer.weight + output * C * K;
  const Range range = range_of<WORKERS>(row, nullptr, C * K);
  const float scale = C ? float16_scale(range.weight) : 1.0f;
  for (int i = threadIdx.x; i < tower.k_steps() * 8 * K; i += WORKERS) {
    const int c = i / K * 2, tap = i % K;
    const float first = c < C ? row[c * K + tap] : 0.0f;
    const float second = c + 1 < C ? row[(c + 1) * K + tap] : 0.0f;
    Packet& narrow = tower.weights_of(layer.number, false)[c / 16 * K + tap][c / 8 % 2][output];
    Packet& wide = tower.weights_of(layer.number, true)[c / 8 * K + tap][c / 4 % 2][output];
    narrow.words[c / 2 % 4] = to_f16_pair(first * scale, second * scale);
    reinterpret_cast<uint2*>(&wide)[c / 2 % 2] = {to_tf32(first), to_tf32(second)};
  }
  Settings& settings = tower.settings[layer.number];
  if (threadIdx.x == 0) settings.outputs[output] = {1.0f / scale, C ? layer.bias[output] : 0.0f};
  if (threadIdx.x == 0 && output == 0) {
    settings.dilation = min(layer.dilation, tower.L);  // beyond, other taps read only padding
    settings.eps = layer.eps;
  }
  return range.as_weights();
}

// Zeroes the counters and the convolution's padding. No round overwrites the padding.
__device__ inline void clear(const Tower& tower, int first_row) {
  if (first_row == 0 && threadIdx.x < tower.groups) {
    Counters& counters = tower.counters[threadIdx.x];
    counters.measured.count = 0;
    for (auto& quarter : counters.activated) quarter.count = 0;
  }
  for (int row = first_row; row <= tower.groups * tower.rows(); row += CHANNELS) {
    if (threadIdx.x < POSITIONS) tower.activations[row * tower.row_pitch() + threadIdx.x] = {};
  }
}

struct Packing {
  Tower tower;
  Layer layer;
};

// A block for each output, and then one for each k-step of each tile.
__global__ void __launch_bounds__(WORKERS) pack(const __grid_constant__ Packing packing) {
  const auto& [tower, layer] = packing;
  const int number = int(blockIdx.x) - CHANNELS;
  wait_for_previous_kernel();
  let_next_kernel_start();
  const Range range =
      number < 0 ? pack_output(tower, layer, blockIdx.x)
                 : pack_norm(tower, layer, number / tower.k_steps(), number % tower.k_steps());
  if (threadIdx.x == 0) tower.ranges[layer.number * tower.layer_ranges() + blockIdx.x] = range;
  if (number < 0 && layer.number == 0) clear(tower, blockIdx.x);
}

}  // namespace course::resident
