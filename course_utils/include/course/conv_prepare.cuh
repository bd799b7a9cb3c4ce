// Packs a layer's weights, and its activations gelu(layernorm(x)), for the tensor cores.
#pragma once

#include <course/conv_layer.cuh>
#include <course/gelu.cuh>

namespace course::conv {

constexpr int SAMPLES_PER_THREAD = 2;

template <class Format>
__device__ Packet pack(const float (&v)[Format::PER_VECTOR]) {
  return {{Format::word(v, 0), Format::word(v, 1), Format::word(v, 2), Format::word(v, 3)}};
}

template <class Format>
__device__ Range pack_weights(const Layer& layer, const Operands& o, int output) {
  const int C = layer.C, K = layer.K, count = o.tap_groups * o.vectors * TAPS;
  const float* row = layer.weight + size_t(min(output, C - 1)) * C * K;
  const Range range = range_of<SLICE_THREADS>(row, nullptr, output < C ? C * K : 0);
  const float scale = output < C ? Format::scale_for(range.weight) : 1.0f;
  if (threadIdx.x == 0) o.unscale[output] = 1.0f / scale;
  Packet* packed = o.weights + size_t(output / OUTPUTS) * count * OUTPUTS + output % OUTPUTS;
  for (int i = threadIdx.x; i < count; i += SLICE_THREADS) {
    const int tap = i / TAPS / o.vectors * TAPS + i % TAPS, vector = i / TAPS % o.vectors;
    float v[Format::PER_VECTOR];
#pragma unroll
    for (int j = 0; j < Format::PER_VECTOR; j++) {
      const int c = vector * Format::PER_VECTOR + j;
      v[j] = output < C && c < C && tap < K ? row[c * K + tap] * scale : 0.0f;
    }
    packed[i * OUTPUTS] = pack<Format>(v);
  }
  return range.as_weights();
}

// Three jobs that need nothing from each other share one launch. A block does one of them.
template <class Format>
__global__ void __launch_bounds__(SLICE_THREADS) survey(Layer layer, Operands o) {
  const int n = layer.C * layer.L, slices = parts_of(n, SLICE);
  const int number = int(blockIdx.x) - o.output_tiles * OUTPUTS;
  if (number < 0) {
    const Range range = pack_weights<Format>(layer, o, blockIdx.x);
    if (threadIdx.x == 0) o.ranges[blockIdx.x] = range;
  } else if (number < slices) {
    const int start = number * SLICE, count = min(SLICE, n - start);
    const Range range =
        range_of<SLICE_THREADS>(layer.norm_weight + start, layer.norm_bias + start, count);
    if (threadIdx.x == 0) o.ranges[blockIdx.x] = range;
  } else {
    const int part = number - slices;
    const Moments m = slice_moments(layer.x + size_t(part / slices) * n, n, part % slices);
    if (threadIdx.x == 0) o.parts[part] = m;
  }
}

// One block for each sample. No value lies further than sqrt(M2) from the mean, and GELU makes
// nothing larger, so the activations are bounded before any is computed.
template <class Format>
__global__ void __launch_bounds__(SLICE_THREADS) summarise(Layer layer, Operands o, int parts) {
  const int n = layer.C * layer.L;
  const Moments m = merge_parts(o.parts + blockIdx.x * parts, parts, n);
  const float rstd = rsqrtf(m.m2 / n + layer.eps);
  const int ranges = o.output_tiles * OUTPUTS + parts_of(n, SLICE);
  const Range range = Range::of_parts(o.ranges, ranges, threadIdx.x, SLICE_THREADS).of_block();
  const bool is_tf32 = MAY_TURN_TO_TF32<Format> && !range.suits_float16(n);
  const float scale = is_tf32 ? 1.0f : Format::scale_for(range.bound(sqrtf(m.m2) * rstd));
  if (threadIdx.x > 0) return;
  o.samples[blockIdx.x] = {m.mean, rstd, scale, 1.0f / scale};
  if (blockIdx.x == 0) *o.is_tf32 = is_tf32;
}

// Makes vector i of a few samples, which share the norm's parameters.
template <class Format>
__device__ void activate_vector(const Layer& layer, const Operands& o, int first, int i) {
  constexpr int WIDTH = Format::PER_VECTOR;
  const int L = layer.L, n = layer.C * L;
  if (i >= o.vectors * L) return;
  auto load = [&](float (&v)[WIDTH], const float* from) {
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      const int at = (i / L * WIDTH + j) * L + i % L;
      v[j] = at < n ? from[at] : 0.0f;
    }
  };

  float x[SAMPLES_PER_THREAD][WIDTH], weight[WIDTH], bias[WIDTH];
  Sample samples[SAMPLES_PER_THREAD];
#pragma unroll
  for (int k = 0; k < SAMPLES_PER_THREAD; k++) {
    load(x[k], layer.x + size_t(min(first + k, layer.N - 1)) * n);
  }
#pragma unroll
  for (int k = 0; k < SAMPLES_PER_THREAD; k++) samples[k] = o.samples[min(first + k, layer.N - 1)];
  load(weight, layer.norm_weight);
  load(bias, layer.norm_bias);
#pragma unroll
  for (int k = 0; k < SAMPLES_PER_THREAD; k++) {
    const Sample s = samples[k];
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      x[k][j] = gelu((x[k][j] - s.mean) * s.rstd * weight[j] + bias[j]) * s.scale;
    }
    if (first + k < layer.N) {
      o.activations[size_t(first + k) * o.vectors * L + i] = pack<Format>(x[k]);
    }
  }
}

// The last samples come first: the kernel before has left them in L2, and the next starts with the
// first.
template <class Format>
__global__ void __launch_bounds__(SLICE_THREADS) activate(Layer layer, Operands o) {
  const int count = o.vectors * layer.L, blocks = parts_of(count, SLICE_THREADS);
  const int first = (gridDim.x - 1 - blockIdx.x) / blocks * SAMPLES_PER_THREAD;
  const int i = blockIdx.x % blocks * SLICE_THREADS + threadIdx.x;
  if (!MAY_TURN_TO_TF32<Format> || !*o.is_tf32) return activate_vector<Format>(layer, o, first, i);

  o.vectors = vectors_for<Tf32>(layer.C);
#pragma unroll 1
  for (int half = 0; half < 2 && i < count; half++) {
    activate_vector<Tf32>(layer, o, first, i + half * count);
  }
  for (int output = blockIdx.x; output < o.output_tiles * OUTPUTS; output += gridDim.x) {
    pack_weights<Tf32>(layer, o, output);
  }
}

// `parts` is how many Moments of each sample of x the layer before has left in scratch, if any.
template <class Format>
Operands prepare(const Layer& layer, void* scratch, cudaStream_t stream, int parts = 0) {
  require(layer.dilation > 0, "a dilation of at least 1");
  const Operands o = lay_out<Format>(scratch, layer.N, layer.C, layer.L, layer.K);
  const int slices = parts_of(layer.C * layer.L, SLICE);
  const int jobs = o.output_tiles * OUTPUTS + slices + (parts ? 0 : layer.N * slices);
  const int blocks =
      parts_of(layer.N, SAMPLES_PER_THREAD) * parts_of(o.vectors * layer.L, SLICE_THREADS);
  survey<Format><<<jobs, SLICE_THREADS, 0, stream>>>(layer, o);
  summarise<Format><<<layer.N, SLICE_THREADS, 0, stream>>>(layer, o, parts ? parts : slices);
  activate<Format><<<blocks, SLICE_THREADS, 0, stream>>>(layer, o);
  return o;
}

}  // namespace course::conv
