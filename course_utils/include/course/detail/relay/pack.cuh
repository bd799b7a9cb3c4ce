// Packs the separable block's parameters in the order that the relay reads them.
#pragma once

#include <course/detail/balance.cuh>
#include <course/detail/relay/layout.cuh>

namespace course::relay {

constexpr int PACKERS = CHANNELS / 2;

__device__ inline void pack_hidden_channel(const Plan& plan, int e) {
  const Layer& layer = plan.layer;
  const int C = e < layer.E ? layer.C : 0, k = threadIdx.x, c = 2 * k;
  const float first = c < C ? layer.pointwise[e * C + c] : 0.0f;
  const float second = c + 1 < C ? layer.pointwise[e * C + c + 1] : 0.0f;
  const bool is_tap = C && FIRST_TAP <= k && k < END_TAP;
  const float tap = is_tap ? layer.depthwise[e * RELAY_TAPS + k - FIRST_TAP] : 0.0f;
  const float before = C ? layer.pointwise_bias[e] : 0.0f;
  const float after = C ? layer.depthwise_bias[e] : 0.0f;
  const float scale = float16_scale(block_max<PACKERS>(fmaxf(fabsf(first), fabsf(second))));
  plan.pointwise[e / CHUNK][c / 8][e % CHUNK].words[k % 4] =
      to_f16_pair(first * scale, second * scale);
  const float weights = block_sum(fabsf(first) + fabsf(second)), taps = warp_sum(fabsf(tap));
  if (k < TAPS) plan.constants[e][k] = tap;
  if (k > 0) return;
  const float gain = taps * weights, offset = taps * fabsf(before) + reach_of(after);
  const float balance = balance_for(gain + offset);
  plan.constants[e][UNSCALE] = with_balance(1.0f / scale, balance);
  plan.constants[e][POINTWISE_BIAS] = before;
  plan.constants[e][DEPTHWISE_BIAS] = after;
  plan.bounds[e] = {gain * balance, offset * balance};
}

// A word holds hidden channels e and e + 8, since those are the two that one lane filters.
__device__ inline void pack_output(const Plan& plan, int o) {
  const Layer& layer = plan.layer;
  const int E = o < layer.C ? layer.E : 0;
  const float* row = layer.project + o * E;
  const float bias = E ? layer.project_bias[o] : 0.0f;
  auto weight = [&](int e) {
    return e < E ? row[e] * undoing(balance_in(plan.constants[e][UNSCALE])) : 0.0f;
  };
  const float scale = float16_scale(largest_of<PACKERS>(weight, E));
  if (threadIdx.x == 0) plan.outputs[o] = {1.0f / scale, bias};
  for (int word = threadIdx.x; word < plan.chunks * CHUNK / 2; word += PACKERS) {
    const int e = word / 8 * 16 + word % 8;
    plan.project[e / CHUNK][word / 4 % 8][o].words[word % 4] =
        to_f16_pair(weight(e) * scale, weight(e + 8) * scale);
  }
}

// A block for each row of the first matrix, and in a second launch of the second.
template <void pack_row(const Plan&, int)>
__global__ void __launch_bounds__(PACKERS) pack(Plan plan) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  pack_row(plan, blockIdx.x);
}

}  // namespace course::relay
