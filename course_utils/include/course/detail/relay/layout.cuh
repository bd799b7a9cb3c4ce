// The separable block as a relay, from lesson 16: who holds what, and where it lies.
//
// Two warpgroups, the expanders, expand and filter alternate chunks of hidden channels. They hand
// each chunk to two others, the projectors, which hold the accumulators of a tile of outputs.
//
// Between two tiles, the window, the residual and the output all share one path to L2. A second
// window would hide some of that wait, but shared memory has no room for one.
#pragma once

#include <course/detail/scratch.cuh>
#include <course/ring.cuh>
#include <course/separable_layer.cuh>
#include <course/wgmma.cuh>

#ifndef RELAY_TAPS
#define RELAY_TAPS 9
#endif

namespace course::relay {

using separable::Layer;

constexpr int CHANNELS = 256, CHUNK = 64, TAPS = 9;
// A shorter filter has the middle taps. The others are skipped, since zero times NaN is not zero.
constexpr int FIRST_TAP = (TAPS - RELAY_TAPS) / 2, END_TAP = FIRST_TAP + RELAY_TAPS;
static_assert(RELAY_TAPS % 2 == 1 && RELAY_TAPS <= TAPS);
// A lane filters a run of consecutive positions, and four lanes cover a tile.
constexpr int RUN = 28, POSITIONS = 4 * RUN, WINDOW = POSITIONS + TAPS - 1;
constexpr int EXPANDERS = 2 * WARPGROUP, THREADS = 2 * EXPANDERS;
// In the window, 16 bytes of padding after every eight vectors spread the stores over the banks.
constexpr int WINDOW_GROUP = 9, WINDOW_PITCH = WINDOW / 8 * WINDOW_GROUP;

using Pointwise = Packet[CHANNELS / 8][CHUNK];
using Project = Packet[CHUNK / 8][CHANNELS];

constexpr int KEPT = -1;  // in place of a chunk: the weights that the slot already holds

// What the filter needs to know of a hidden channel: its taps, and then these. UNSCALE has the
// balance in it too.
enum { UNSCALE = TAPS, POINTWISE_BIAS, DEPTHWISE_BIAS, CONSTANTS };

// Hidden values are at most `gain` times the largest x, plus `offset`.
struct Bound {
  float gain, offset;
};

// Of an uneven tile: one whose positions differ too much in size to share their scales.
struct alignas(16) PositionScales {
  float unscale_x[WINDOW], hidden[POSITIONS];
};

constexpr int TILES_IN_FLIGHT = 3;  // the expanders begin no tile that far ahead of the projectors

struct Plan {
  Layer layer;
  int chunks, halves, tiles_per_sample, tiles;  // a half is 128 input channels
  Pointwise* pointwise;                         // [chunks]
  Project* project;                             // [chunks]
  float (*constants)[CONSTANTS];                // for each hidden channel
  Bound* bounds;                                // for each hidden channel
  float2* outputs;                              // for each: what undoes its scale, and its bias
  PositionScales* position_scales;              // [TILES_IN_FLIGHT, blocks]
  size_t bytes;

  __device__ PositionScales& scales_of(unsigned tile) const {
    return position_scales[tile % (TILES_IN_FLIGHT * gridDim.x)];
  }

  // Chunks go round in a circle. A tile starts with the two that the tile before ended with, since
  // their weights are still in the rings.
  __device__ int after(int chunk, int step) const {
    return chunk + step < chunks ? chunk + step : chunk + step - chunks;
  }

  // How many chunks this block works through, over all its tiles.
  __device__ unsigned my_chunks() const { return parts_of(tiles - blockIdx.x, gridDim.x) * chunks; }
};

struct Tile {
  unsigned number;
  size_t sample;  // where it starts, in x and in out
  int first_position;

  __device__ Tile(const Plan& plan, unsigned number)
      : number(number),
        sample(size_t(number / plan.tiles_per_sample) * plan.layer.C * plan.layer.L),
        first_position(number % plan.tiles_per_sample * POSITIONS) {}
};

// One pipeline stage of the projectors: all that they need for one chunk.
struct ProjectStage {
  Project weights;
  Packet hidden[CHUNK / 8][POSITIONS + 1];
  float unscale;  // or UNEVEN
};

constexpr float UNEVEN = 0.0f;

struct Shared {
  Packet window[CHANNELS / 8][WINDOW_PITCH];
  Ring<Pointwise, 2> pointwise;
  Ring<ProjectStage, 2> project;
  Bound bound;
  float2 extremes[EXPANDERS / 32];  // of each warp's channels: its largest and smallest position

  __device__ void set_up() {
    pointwise.set_up(1, WARPGROUP / 32);
    project.set_up(1 + WARPGROUP / 32, 2 * WARPGROUP / 32);
  }
};

// Channels beyond the layer's own are packed as zeros.
inline Plan lay_out(void* scratch, const Layer& layer) {
  require(is_hopper(), "a Hopper card");
  separable::require_sizes(layer.C, layer.E, layer.K);
  require(layer.K == RELAY_TAPS, "a kernel size of 9, or the RELAY_TAPS that it was built for");
  require(layer.C <= CHANNELS, "at most 256 channels");
  require(layer.N > 0 && layer.L > 0, "at least one sample and one position");
  require(layer.L < 1 << 22, "a length under 2^22");
  Plan p = {layer, parts_of(layer.E, 2 * CHUNK) * 2, parts_of(layer.C, 128),
            parts_of(layer.L, POSITIONS)};
  require(1ll * layer.N * p.tiles_per_sample * p.chunks < 1ll << 30, "fewer samples at a time");
  p.tiles = layer.N * p.tiles_per_sample;
  Scratch memory(scratch);
  memory.take(p.pointwise, p.chunks);
  memory.take(p.project, p.chunks);
  memory.take(p.constants, p.chunks * CHUNK);
  memory.take(p.bounds, p.chunks * CHUNK);
  memory.take(p.outputs, CHANNELS);
  memory.take(p.position_scales, TILES_IN_FLIGHT * multiprocessors());
  p.bytes = memory.bytes;
  return p;
}

}  // namespace course::relay
