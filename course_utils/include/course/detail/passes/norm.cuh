// The steps of GELU(LayerNorm(x)), for kernels to be made of. x is [N, C, L], and the activations
// are [N, L, C].
#pragma once

#include <algorithm>
#include <course/detail/passes/short_tile.cuh>
#include <course/detail/scratch.cuh>
#include <course/hopper.cuh>

namespace course::passes {

constexpr int MEASURING_BLOCKS =
    COURSE_CARD < 800 ? 4 : 5;  // on an SM, to keep enough loads in flight
constexpr int SHARING = 3;      // samples for which a block reads the norm's parameters once

struct Statistics {
  float mean, rstd;
};

struct Norm {
  const Number* x;
  const Parameter *weight, *bias;
  int N, C, L;
  float eps;
  int sharing;
  Statistics* statistics;  // [N]
  Moments* parts;          // [N, slices()]

  Norm(const void* x, const void* weight, const void* bias, int N, int C, int L, float eps,
       Scratch& scratch)
      : x((const Number*)x),
        weight((const Parameter*)weight),
        bias((const Parameter*)bias),
        N(N),
        C(C),
        L(L),
        eps(eps) {
    const int per_multiprocessor =
        N * Tile::count(C, L) / card_attribute(cudaDevAttrMultiProcessorCount);
    sharing = std::clamp(per_multiprocessor / 2, 1, SHARING);
    scratch.take(statistics, N);
    scratch.take(parts, size_t(N) * slices());
  }

  __host__ __device__ int slices() const { return parts_of(C * L, SLICE); }
  int activating_blocks() const {
    return SHORT_SAMPLES ? tiles_of(N, C, L) : parts_of(N, sharing) * Tile::count(C, L);
  }

  // A block takes one slice of a sample's aligned vectors. The first also takes the values around
  // them.
  __device__ void measure(int part) const {
    constexpr int DEPTH = SLICE / WIDTH / THREADS;
    const int n = C * L, slice = part % slices();
    const Number* sample = x + size_t(part / slices()) * n;
    const int head = min(n, int(-size_t(sample) % 16 / sizeof(Number)));
    const int vectors = (n - head) / WIDTH;
    const int first = slice * DEPTH * THREADS, held = max(min(vectors - first, DEPTH * THREADS), 0);
    const int loose = slice == 0 ? n - vectors * WIDTH : 0, t = threadIdx.x;
    Numbers loaded[DEPTH] = {};
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      const auto* from = reinterpret_cast<const Numbers*>(sample + head) + first + t;
      if (k * THREADS + t < held) loaded[k] = Numbers::load(from + k * THREADS);
    }
    const float own = t < loose ? widen(sample[t < head ? t : t + vectors * WIDTH]) : 0.0f;
    const float count = held * WIDTH + loose;
    float sum = own;
    for (const Numbers& numbers : loaded) sum += numbers.floats().total();
    const float mean = block_sum(sum) / fmaxf(count, 1.0f);
    auto square = [&](float value, int) { return (value - mean) * (value - mean); };
    float m2 = t < loose ? square(own, 0) : 0.0f;
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      if (k * THREADS + t < held) m2 += loaded[k].floats().each(square).total();
    }
    m2 = block_sum(m2);
    if (t == 0) parts[part] = {count, mean, m2};
  }

  // A block merges a sample's parts. It returns how far from zero a normalised value can be.
  __device__ float summarise(int sample) const {
    const Moments m = merge_parts(parts + size_t(sample) * slices(), slices(), C * L);
    const float rstd = rsqrtf(m.m2 / m.count + eps);
    if (threadIdx.x == 0) statistics[sample] = {m.mean, rstd};
    return sqrtf(m.m2) * rstd;
  }

  // A block calls store(sample, position, channel, values) for one tile of a few samples. The last
  // come first, since they are still in L2. Only the statistics are the previous kernel's work.
  template <class Store>
  __device__ void activate(Store store) const {
    if constexpr (SHORT_SAMPLES) activate_short(store);
    if constexpr (!SHORT_SAMPLES) activate_long(store);
  }

 private:
  __device__ static Values activated(const Values& x, Statistics s, const Values& w,
                                     const Values& b) {
    return x.each(
        [&](float v, int j) { return activation((v - s.mean) * s.rstd * w.at[j] + b.at[j]); });
  }

  template <class Store>
  __device__ void activate_short(Store store) const {
    wait_for_previous_kernel();
    let_next_kernel_start();
    in_short_tile(gridDim.x - 1 - blockIdx.x, N, C, L, Place::along_channels, [&](Spot at) {
      store(at.sample, at.position, at.channel,
            activated(at.read(x), statistics[at.sample], at.read(weight, false),
                      at.read(bias, false)));
    });
  }

  template <class Store>
  __device__ void activate_long(Store store) const {
    __shared__ ChannelsFirst<Parameter> weights, biases;
    __shared__ ChannelsFirst<Number> inputs[SHARING];
    const unsigned block = gridDim.x - 1 - blockIdx.x;
    const Tile tile(block % Tile::count(C, L), C, L);
    const int first = block / Tile::count(C, L) * sharing, count = min(sharing, N - first);
#pragma unroll 1
    for (int k = 0; k < count; k++) inputs[k].start_copy(x, N, tile, first + k);
    weights.start_copy(weight, 1, tile, 0);
    biases.start_copy(bias, 1, tile, 0);
    wait_for_previous_kernel();
    let_next_kernel_start();
    Statistics of_samples[SHARING];
#pragma unroll
    for (int k = 0; k < SHARING; k++) of_samples[k] = statistics[first + min(k, count - 1)];
    await_tiles();
#pragma unroll
    for (int i = 0; i < PLACES; i++) {
      const Place place = Place::along_channels(i);
      if (!tile.has(place)) continue;
      const Values w = weights.read(weight, tile, 0, place), b = biases.read(bias, tile, 0, place);
#pragma unroll
      for (int k = 0; k < SHARING; k++) {
        if (k >= count) break;
        store(first + k, tile.position(place), tile.channel(place),
              activated(inputs[k].read(x, tile, first + k, place), of_samples[k], w, b));
      }
    }
  }
};

}  // namespace course::passes
