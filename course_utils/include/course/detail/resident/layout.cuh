// Dilated layers with x resident on the chip, from lesson 16: who holds what, and where it lies.
//
// A block keeps a tile of x, all its channels by 128 positions, in shared memory through every
// layer. The blocks that hold one sample form a group. A round is one layer of one sample. In each
// round, a group's blocks exchange their moments and then their activations, through global memory
// that stays in L2. The bandwidth of L2 limits that exchange, and the tensor cores the product.
#pragma once

#include <course/counters.cuh>
#include <course/detail/range.cuh>
#include <course/detail/scratch.cuh>
#include <course/detail/wgmma_types.cuh>
#include <course/ring.cuh>
#include <course/slices.cuh>

namespace course::resident {

constexpr int CHANNELS = 256, POSITIONS = 128;
constexpr int WORKERS = 2 * WARPGROUP, THREADS = WORKERS + WARPGROUP;
// A k-step is 16 channels. They are activated by k-steps, and sent to other blocks by quarters.
constexpr int QUARTERS = 4, K_STEPS_PER_QUARTER = CHANNELS / 16 / QUARTERS;

// One pipeline stage: the operands for one tap of one k-step, or in TF32 of half a k-step.
struct Stage {
  Packet weights[2][CHANNELS], activations[2][POSITIONS];
};

// LayerNorm's parameters for one k-step of a tile. Each worker has those of eight channels, as four
// times (weight, weight, bias, bias). Beyond the sample they are zeros, and so are the activations.
struct NormParameters {
  float4 pairs[4][WORKERS];
};

struct Settings {
  float2 outputs[CHANNELS];  // what undoes the scale of its weights, and its bias
  int dilation;
  float eps;
};

// What the signalling warp finds out for each round.
struct Round {
  float mean, rstd, scale, unscale;
  bool is_tf32;                  // no one scale suits the layer's parameters
  unsigned first_stage, stages;  // counted over all rounds
};

// Each counts how many of the group's blocks have reached that point, summed over all rounds.
struct Counters {
  struct alignas(128) Line {
    unsigned count;
  } measured, activated[QUARTERS];
};

struct Tower {
  int N, C, L, K, layers;
  int tiles, groups, quarters;
  Packet (*weights)[2][CHANNELS];  // for each layer [k_steps, K], and in TF32 [2 * k_steps, K]
  NormParameters* norms;           // [layers, tiles, k_steps]
  Range* ranges;        // for each layer, one for each output and then for each of its `norms`
  Settings* settings;   // [layers]
  Packet* activations;  // [groups, rows()], with a tile of zeros around each
  Moments* parts;       // [groups, tiles]
  Counters* counters;   // [groups]
  size_t bytes;
  const float* x;
  float* out;

  __host__ __device__ int k_steps() const { return quarters * K_STEPS_PER_QUARTER; }
  __host__ __device__ int rows() const { return 4 * k_steps(); }  // float16 needs only half
  __host__ __device__ int layer_ranges() const { return CHANNELS + tiles * k_steps(); }
  __device__ auto weights_of(int layer, bool is_tf32) const {
    return weights + size_t(3 * layer + is_tf32) * k_steps() * K;
  }
  __host__ __device__ int row_pitch() const { return (tiles + 1) * POSITIONS; }

  // Neighbouring blocks share a path to L2. They go to different groups, which use it at different
  // times.
  __device__ int my_group() const { return blockIdx.x % groups; }
  __device__ int my_tile() const { return blockIdx.x / groups; }
  __device__ Counters& my_counters() const { return counters[my_group()]; }
  __device__ int rounds() const { return parts_of(N - my_group(), groups) * layers; }
  __device__ int sample_of(int round) const { return round / layers * groups + my_group(); }
  __device__ size_t first_norm(int layer) const {
    return (size_t(layer) * tiles + my_tile()) * k_steps();
  }
  __device__ Packet* group_activations() const {
    return activations + my_group() * rows() * row_pitch() + POSITIONS;
  }
};

using Stages = Ring<Stage, 7>;

struct Shared {
  float x[CHANNELS][POSITIONS + 8];  // so that four rows of a warp's sums meet all the banks
  Stages stages;
  Moments parts[WORKERS / 32];
  Round round;
  // Each completes one phase a round. The workers arrive at `measured` and `activated`, and wait
  // until the round is `known`. A quarter is `ready` once every block of the group
  // has activated it.
  Barrier measured, known, activated[QUARTERS], ready[QUARTERS];

  __device__ void set_up() {
    stages.set_up(2, WORKERS / 32);
    course::set_up(measured, WORKERS);
    course::set_up(known, 1);
    round = {};
    for (Barrier& barrier : activated) course::set_up(barrier, WORKERS / 32);
    for (Barrier& barrier : ready) course::set_up(barrier, 1);
  }
};

inline Tower lay_out(void* scratch, int N, int C, int L, int K, int layers) {
  require(is_hopper(), "a Hopper card");
  require(N > 0 && C > 0 && L > 0 && layers > 0,
          "at least one sample, channel, position and layer");
  require(K > 0 && K % 2 == 1 && K < 1 << 12, "an odd kernel size under 4,096");
  require(C <= CHANNELS, "at most 256 channels");
  const int tiles = parts_of(L, POSITIONS), most_groups = multiprocessors() / tiles;
  require(most_groups > 0, "at most 128 positions for each multiprocessor");
  require(1ll * N * layers * tiles * K < 1ll << 27, "fewer samples at a time");
  Tower t = {N, C, L, K, layers, tiles, N < most_groups ? N : most_groups, parts_of(C, 64)};
  const size_t k_steps = t.k_steps();
  Scratch memory(scratch);
  memory.take(t.weights, 3 * layers * k_steps * K);
  memory.take(t.norms, layers * k_steps * tiles);
  memory.take(t.ranges, size_t(layers) * t.layer_ranges());
  memory.take(t.settings, layers);
  memory.take(t.activations, t.groups * t.rows() * t.row_pitch() + POSITIONS);
  memory.take(t.parts, t.groups * tiles);
  memory.take(t.counters, t.groups);
  t.bytes = memory.bytes;
  return t;
}

}  // namespace course::resident
