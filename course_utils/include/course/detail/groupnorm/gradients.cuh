// The arithmetic of GroupNorm+SiLU's backward pass, in the letters of lesson 14.
#pragma once

#include <course/detail/groupnorm/layer.cuh>
#include <course/hopper.cuh>
#include <course/reduce.cuh>
#include <course/silu.cuh>

namespace course::groupnorm::backward {

// The sums of dz and of dz * u. Over a channel, they are the gradients of its bias and its weight.
struct alignas(8) Sums {
  float dz, dz_u;

  __device__ void add(Sums other, float factor = 1.0f) {
    dz += factor * other.dz;
    dz_u += factor * other.dz_u;
  }
};

template <class Number>
struct Pass {
  Layer<Number> layer;
  const Number* dy;
  Number *dx, *dweights, *dbiases;  // the last two may be null
  Sums* parts;                      // [N, C, channel_parts]
  Sums* means;                      // [N, G], weighted
  int channel_parts;

  __host__ __device__ int group_parts() const { return layer.C / layer.G * channel_parts; }
  __device__ float group_size() const { return layer.C / layer.G * layer.HW; }
};

// What the values of one channel of one sample share.
struct Channel {
  Statistics statistics;
  float weight, bias;
  int group;

  Channel() = default;

  template <class Number>
  __device__ Channel(const Layer<Number>& layer, int sample, int channel)
      : weight(layer.weight(channel)),
        bias(layer.bias(channel)),
        group(sample * layer.G + channel / (layer.C / layer.G)) {
    statistics = layer.statistics[group];
  }

  __device__ float u(float x) const { return (x - statistics.mean) * statistics.rstd; }
  __device__ float dz(float u, float dy) const { return dy * fast_silu_slope(u * weight + bias); }
  __device__ float dx(float u, float dz, Sums means) const {
    return statistics.rstd * (weight * dz - means.dz - u * means.dz_u);
  }
};

// The first C blocks add up a channel's parts, over all samples. Any others do so for a group.
template <class Number>
__global__ void __launch_bounds__(THREADS) summarise(Pass<Number> p) {
  const Layer<Number>& layer = p.layer;
  const int channel = blockIdx.x, group = channel - layer.C;
  wait_for_previous_kernel();
  Sums sums = {};
  if (group < 0) {
    for (unsigned i = threadIdx.x; i < unsigned(layer.N * p.channel_parts); i += THREADS) {
      const size_t row = size_t(i / p.channel_parts) * layer.C + channel;
      sums.add(p.parts[row * p.channel_parts + i % p.channel_parts]);
    }
  } else {
    const int first_channel = group % layer.G * (layer.C / layer.G);
    for (unsigned i = threadIdx.x; i < unsigned(p.group_parts()); i += THREADS) {
      const float weight = layer.weight(first_channel + i / p.channel_parts);
      sums.add(p.parts[size_t(group) * p.group_parts() + i], weight);
    }
  }
  sums = {block_sum(sums.dz), block_sum(sums.dz_u)};
  if (threadIdx.x > 0) return;
  if (group >= 0) {
    p.means[group] = {sums.dz / p.group_size(), sums.dz_u / p.group_size()};
    return;
  }
  if (p.dweights) narrow(p.dweights[channel], sums.dz_u);
  if (p.dbiases) narrow(p.dbiases[channel], sums.dz);
}

}  // namespace course::groupnorm::backward
