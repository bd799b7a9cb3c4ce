// The separable block on tensor cores, from lesson 13: the epilogue, the kernel and its launch.
#pragma once

#include <course/separable_tile.cuh>

namespace course::separable::tensor {

// Undoes the scales, adds the bias and the residual, and stores.
__device__ inline void finish(Sums& sums, Scales scales, const Layer& layer, const Packed& packed,
                              const Tile& tile) {
  const int first_output = tile.first_output + threadIdx.x / 32 * 64 + threadIdx.x % 32 / 4;
  const int first = tile.first_position + threadIdx.x % 4 * 2;
  const float* x = layer.x + tile.sample + first;
  float* out = layer.out + tile.sample + first;
  // Calls visit(two sums, where they belong, how many of them exist) for some of its 8 rows.
  auto for_each_pair = [&](int from, int to, auto visit) {
#pragma unroll
    for (int i = from; i < to; i++) {
      const int o = first_output + 8 * i, room = o < layer.C ? tile.end_position - first : 0;
#pragma unroll
      for (int j = 0; j < POSITIONS / 8; j++) {
        visit(&sums[i / 2][j][i % 2 * 2], o * layer.L + 8 * j, room - 8 * j);
      }
    }
  };
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const int o = first_output + 8 * i;
    const float unscale = packed.unscale[o], bias = layer.project_bias[min(o, layer.C - 1)];
#pragma unroll
    for (int n = 0; n < POSITIONS / 4; n++) {
      float& sum = sums[i / 2][n / 2][i % 2 * 2 + n % 2];
      sum =
          sum * (unscale * undoing(scales.hidden[n / 2 * 8 + threadIdx.x % 4 * 2 + n % 2])) + bias;
    }
  }

  const bool is_whole = tile.first_output + OUTPUTS <= layer.C &&
                        tile.first_position + POSITIONS == tile.end_position;
  if (is_whole && layer.L % 2 == 0 && (size_t(layer.x) | size_t(layer.out)) % 8 == 0) {
    for_each_pair(0, 8, [&](float* pair, int at, int) {
      const float2 residual = *reinterpret_cast<const float2*>(x + at);
      pair[0] += residual.x;
      pair[1] += residual.y;
    });
    for_each_pair(0, 8, [&](float* pair, int at, int) {
      *reinterpret_cast<float2*>(out + at) = {pair[0], pair[1]};
    });
    return;
  }
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    for_each_pair(i, i + 2, [&](float* pair, int at, int count) {
      if (count > 0) pair[0] += x[at];
      if (count > 1) pair[1] += x[at + 1];
    });
    for_each_pair(i, i + 2, [&](float* pair, int at, int count) {
      if (count > 0) out[at] = pair[0];
      if (count > 1) out[at + 1] = pair[1];
    });
  }
}

// KNOWN_TAPS is the kernel size, or 0 if the compiler is not to know it.
template <class Range, int KNOWN_TAPS>
__global__ void __launch_bounds__(THREADS, 2) kernel(Layer layer, Packed packed) {
  extern __shared__ WindowRow window[];
  __shared__ HiddenRow hidden[CHUNK / 8];
  __shared__ Channel channels[CHUNK];
  const int K = KNOWN_TAPS ? KNOWN_TAPS : layer.K;
  const Tile tile(layer);
  const Scales scales = load_window<Range>(window, layer, packed, tile);

  Sums sums = {};
  for (int chunk = 0; chunk < packed.chunks; chunk++) {
    fetch_channels(channels, chunk, K, packed);
    Wide wide = {};
    expand(wide, window, chunk, packed);
    wait_for_copies<0>();
    __syncthreads();  // the channels are there, and all have finished with the chunk before
    filter(hidden, wide, channels, K, scales, layer, tile);
    __syncthreads();  // the whole chunk is there
    project_back(sums, hidden, chunk, packed, tile);
  }
  finish(sums, scales, layer, packed, tile);
}

inline size_t window_bytes(int C) { return parts_of(C, DEPTH) * (DEPTH / 8) * sizeof(WindowRow); }

// What a block has for its window, beside the kernel's own arrays and those of choose_scales.
inline size_t room_for_window() {
  const size_t scales = 2 * WINDOW * sizeof(float) + 256;
  return shared_bytes_on_card() - CHUNK / 8 * sizeof(HiddenRow) - CHUNK * sizeof(Channel) - scales;
}

// Packs the weights, and launches a kernel like the one above with a block for each tile.
template <class Range>
void launch(void (*kernel)(Layer, Packed), const Layer& layer, void* scratch, cudaStream_t stream) {
  const Packed packed = lay_out(scratch, layer.C, layer.E, layer.K);
  const int blocks = Tile::blocks(layer);
  const int outputs = parts_of(layer.C, OUTPUTS) * OUTPUTS;
  const size_t room = room_for_window();
  require(window_bytes(layer.C) <= room, "few enough channels for a window to fit shared memory");
  pack<pack_hidden_channel<Range>><<<packed.chunks * CHUNK, THREADS, 0, stream>>>(layer, packed);
  pack<pack_output<Range>><<<outputs, THREADS, 0, stream>>>(layer, packed);
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, room);
  kernel<<<blocks, THREADS, window_bytes(layer.C), stream>>>(layer, packed);
}

}  // namespace course::separable::tensor
