// One layer, x + conv(gelu(layernorm(x))), as the tensor cores want it: sizes, formats and scratch.
#pragma once

#include <course/detail/range.cuh>
#include <course/detail/scratch.cuh>
#include <course/ptx.cuh>
#include <course/require.cuh>
#include <course/slices.cuh>
#include <type_traits>

namespace course::conv {

// A block makes a tile of OUTPUTS channels by POSITIONS positions, and each warp a quarter of it.
constexpr int WARPS = 4, THREADS = 32 * WARPS, OUTPUTS = 128, POSITIONS = 128;
// One k-step of the GEMM takes TAPS taps, at most RUN rows apart, of STEP_VECTORS 16-byte vectors
// of input channels.
constexpr int TAPS = 3, STEP_VECTORS = 2, RUN = 32;

// x and out are [N, C, L], the norm's parameters [C, L], weight [C, C, K] and bias [C].
struct Layer {
  const float *x, *norm_weight, *norm_bias, *weight, *bias;
  float* out;
  int N, C, L, K, dilation;
  float eps;
};

// A format packs numbers into words, multiplies them, and says by what power of two to scale
// numbers that are at most `largest` in size.
struct Tf32 {
  static constexpr int PER_VECTOR = 4;
  __device__ static unsigned word(const float* v, int i) { return to_tf32(v[i]); }
  __device__ static float scale_for(float) { return 1.0f; }
  __device__ static void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    mma_tf32(c, a, b0, b1);
  }
};

struct F16 {
  static constexpr int PER_VECTOR = 8;
  __device__ static unsigned word(const float* v, int i) {
    return to_f16_pair(v[2 * i], v[2 * i + 1]);
  }
  __device__ static float scale_for(float) { return 1.0f; }
  __device__ static void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    mma_f16(c, a, b0, b1);
  }
};

struct ScaledF16 : F16 {
  __device__ static float scale_for(float largest) { return float16_scale(largest); }
};

// The same, except that the kernels turn to Tf32 if no one scale suits the layer's parameters.
struct F16OrTf32 : ScaledF16 {};

template <class Format>
constexpr bool MAY_TURN_TO_TF32 = std::is_same_v<Format, F16OrTf32>;

template <class Format>
__host__ __device__ int vectors_for(int C) {
  return parts_of(C, STEP_VECTORS * Format::PER_VECTOR) * STEP_VECTORS;
}

struct alignas(16) Sample {
  float mean, rstd, scale, unscale;
};

// The scratch memory. Channels, taps and outputs beyond the layer's own are packed as zeros.
struct Operands {
  int vectors, tap_groups, output_tiles;
  Moments* parts;       // [N, any number]: of x, and afterwards of out
  Range* ranges;        // one for each output, and then for each slice of the norm's parameters
  bool* is_tf32;        // whether F16OrTf32 has turned to Tf32
  Sample* samples;      // [N]
  float* unscale;       // for each output, what undoes the scale of its weights
  Packet* weights;      // [output_tiles, tap_groups, vectors, TAPS, OUTPUTS]
  Packet* activations;  // [N, vectors, L]
  size_t bytes;

  // The number of k-steps.
  __host__ __device__ int turns() const { return tap_groups * vectors / STEP_VECTORS; }
};

// Where things lie depends on the sizes and not on the dilation, so a tower's layers can share it.
template <class Format>
Operands lay_out(void* scratch, int N, int C, int L, int K) {
  require(N > 0 && C > 0 && L > 0, "at least one sample, channel and position");
  require(K > 0 && K % 2 == 1, "an odd kernel size");
  require((C + 128ll) * L < 1ll << 31 && (K + 8ll) * L < 1ll << 31,
          "(C + 128) * L and (K + 8) * L to be under 2^31");
  require((C + 128ll) * (K + 2ll) < 1ll << 24, "(C + 128) * (K + 2) to be under 2^24");
  Operands o = {vectors_for<Format>(C), parts_of(K, TAPS), parts_of(C, OUTPUTS)};
  const size_t most_vectors = MAY_TURN_TO_TF32<Format> ? vectors_for<Tf32>(C) : o.vectors;
  const size_t most_parts = size_t(o.output_tiles) * (L / 16 + 2) * WARPS;
  require(N * most_parts < 1ll << 31, "fewer samples at a time");
  Scratch memory(scratch);
  memory.take(o.parts, N * most_parts);
  memory.take(o.ranges, o.output_tiles * OUTPUTS + parts_of(C * L, SLICE));
  memory.take(o.is_tf32, 1);
  memory.take(o.samples, N);
  memory.take(o.unscale, o.output_tiles * OUTPUTS);
  memory.take(o.weights, most_vectors * o.output_tiles * o.tap_groups * TAPS * OUTPUTS);
  memory.take(o.activations, most_vectors * N * L);
  o.bytes = memory.bytes;
  return o;
}

}  // namespace course::conv
