// What all the GroupNorm+SiLU kernels are given.
#pragma once

#include <course/detail/vector.cuh>
#include <course/require.cuh>

// Promises a weight and a bias, and no statistics to write. Run-time tests cost 5% in float32.
#ifndef PLAIN_LAYER
#define PLAIN_LAYER false
#endif

namespace course::groupnorm {

constexpr int THREADS = 256, WARPS = THREADS / 32, MAX_CLUSTER_BLOCKS = 8;

struct alignas(8) Statistics {
  float mean, rstd;
};

// x is [N, C, HW], or channels-last, [N, HW, C].
template <class Number>
struct Layer {
  const Number* x;
  const Number *weights, *biases;  // [C], or null
  Statistics* statistics;          // [N, G], which the forward pass writes unless it is null
  int N, C, HW, G;
  float eps;

  __device__ float weight(int c) const { return PLAIN_LAYER || weights ? widen(weights[c]) : 1.0f; }
  __device__ float bias(int c) const { return PLAIN_LAYER || biases ? widen(biases[c]) : 0.0f; }
  __device__ bool keeps_statistics() const { return !PLAIN_LAYER && statistics; }

  bool is_empty() const { return N == 0 || C == 0 || HW == 0; }

  void require_sizes() const {
    require(G > 0 && C % G == 0, "channels that divide into the groups");
    require(size_t(C / G) * HW < 1u << 31, "groups of fewer than 2^31 values");
    require(size_t(N) * G < 1u << 30, "fewer than 2^30 groups");
  }
};

}  // namespace course::groupnorm
