// GELU(LayerNorm(x)) in one pass, where a block can hold a whole sample. Unlike the tiles of
// norm.cuh, it keeps its threads busy however few positions there are.
#pragma once

#include <course/detail/hopper_card.cuh>
#include <course/detail/passes/norm.cuh>

namespace course::passes {

struct SmallSample {
  static constexpr int DEPTH = 16;  // values for each thread
  static constexpr int MOST_THREADS = 1024, MOST_BYTES = MOST_THREADS * DEPTH * sizeof(Number);

  static int threads(const Norm& norm) {
    return parts_of(padded(norm.C) * norm.L, DEPTH * 32) * 32;
  }
  static size_t shared_bytes(const Norm& norm) { return threads(norm) * DEPTH * sizeof(Number); }

  const Norm& norm;
  int sample;
  Number* activations;  // [padded(C), L], in shared memory

  // Each warp has a run of its own, so that a thread's addresses differ by constants.
  __device__ static int first() { return threadIdx.x / 32 * 32 * DEPTH + threadIdx.x % 32; }
  __device__ bool has(int k) const { return 32 * k < norm.C * norm.L - first(); }

  // Only the parameters are read again, so x goes past L1.
  template <bool PAST_L1, class T>
  __device__ Floats<DEPTH> load(const T* array) const {
    const T* own = opaque(array + first());
    return Floats<DEPTH>{}.each([&](float, int k) {
      return widen(!has(k) ? T{} : PAST_L1 ? __ldcg(own + 32 * k) : __ldg(own + 32 * k));
    });
  }

  // It returns how far from zero a normalised value can be.
  __device__ float activate() const {
    const int n = norm.C * norm.L;
    const auto x = load<true>(norm.x + size_t(sample) * n);
    const auto weights = load<false>(norm.weight), biases = load<false>(norm.bias);
    const float mean = block_sum(x.total()) / n;
    const auto centred = x.each([&](float value, int k) { return has(k) ? value - mean : 0.0f; });
    const float m2 =
        block_sum(centred.each([](float value, int) { return value * value; }).total());
    const float rstd = rsqrtf(m2 / n + norm.eps);
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      narrow(activations[first() + 32 * k],
             activation(centred.at[k] * rstd * weights.at[k] + biases.at[k]));
    }
    __syncthreads();  // all are there
    return sqrtf(m2) * rstd;
  }

  // Calls store(sample, position, channel, values), with zeros up to a multiple of 32 channels.
  template <class Store>
  __device__ void turn(Store store) const {
    constexpr int LANES = 4;  // along the channels, so that they fill a sector
    const int C = norm.C, L = norm.L;
    for (unsigned i = threadIdx.x; i < parts_of(C, 32) * (32 / WIDTH) * L; i += blockDim.x) {
      const int position = i / LANES % L, channel = (i / LANES / L * LANES + i % LANES) * WIDTH;
      const Number* from = activations + channel * L + position;
      Values values = {};
      if (channel < C) values = values.each([&](float, int j) { return widen(from[j * L]); });
      store(sample, position, channel, values);
    }
  }
};

}  // namespace course::passes
