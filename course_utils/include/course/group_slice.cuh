// A slice of one GroupNorm group, held in the registers of one block.
#pragma once

#include <course/moments.cuh>
#include <course/silu.cuh>

namespace course::groupnorm {

constexpr int THREADS = 256, WARPS = THREADS / 32;

// Vector is float4 where sizes and addresses allow it, and otherwise float. Lengths count vectors.
template <class Vector>
struct Arguments {
  const Vector* x;
  const float *weight, *bias;
  Vector* out;
  unsigned G, group_channels, channel_length, group_length, group_slices;
  float eps;
};

__device__ inline float total(float v) { return v; }
__device__ inline float total(float4 v) { return (v.x + v.y) + (v.z + v.w); }

template <class Function>
__device__ float each(float v, Function f) {
  return f(v);
}

template <class Function>
__device__ float4 each(float4 v, Function f) {
  return {f(v.x), f(v.y), f(v.z), f(v.w)};
}

// Thread t holds vectors t, t + THREADS, ... of the slice: at most PER_THREAD of them.
template <class Vector, int PER_THREAD>
struct Slice {
  static constexpr int WIDTH = sizeof(Vector) / sizeof(float), LENGTH = PER_THREAD * THREADS;

  const Arguments<Vector>& a;
  unsigned group, start;
  int length;
  Vector values[PER_THREAD];
  float weight[PER_THREAD], bias[PER_THREAD];

  __device__ Slice(const Arguments<Vector>& a, unsigned group, unsigned number)
      : a(a),
        group(group),
        start(number * LENGTH),
        length(min(a.group_length - start, unsigned(LENGTH))) {}

  __device__ bool holds(int k) const { return int(threadIdx.x) < length - k * THREADS; }
  __device__ size_t first() const { return size_t(group) * a.group_length + start + threadIdx.x; }

  // LAST_USE tells the caches to evict these lines first.
  template <bool LAST_USE = false>
  __device__ void load() {
    const Vector* x = a.x + first();
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      values[k] = Vector{};
      if (holds(k)) values[k] = LAST_USE ? __ldcs(x + k * THREADS) : x[k * THREADS];
    }
  }

  // Called while x is on its way, so that these loads and divisions cost no time of their own.
  __device__ void load_parameters() {
    const unsigned first_channel = group % a.G * a.group_channels;
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      const unsigned i = min(start + threadIdx.x + k * THREADS, a.group_length - 1);
      const unsigned channel = first_channel + i / a.channel_length;
      weight[k] = a.weight[channel];
      bias[k] = a.bias[channel];
    }
  }

  // Two passes, both over registers. Every lane gets the result.
  __device__ Moments warp_moments() const {
    const int from_this_warp = length - int(threadIdx.x / 32 * 32);
    int vectors = 0;
    float sum = 0.0f, m2 = 0.0f;
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      vectors += min(max(from_this_warp - k * THREADS, 0), 32);
      sum += total(values[k]);
    }
    const float count = vectors * WIDTH, mean = warp_sum(sum) / fmaxf(count, 1.0f);
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      if (holds(k)) m2 += total(each(values[k], [=](float v) { return (v - mean) * (v - mean); }));
    }
    return {count, mean, warp_sum(m2)};
  }

  template <bool LAST_USE = false>
  __device__ void store(Moments whole_group) const {
    const float mean = whole_group.mean;
    const float rstd = rsqrtf(__fdividef(whole_group.m2, whole_group.count) + a.eps);
    Vector* out = a.out + first();
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      const float scale = weight[k] * rstd, shift = bias[k];
      const Vector y =
          each(values[k], [=](float v) { return fast_silu((v - mean) * scale + shift); });
      if (!holds(k)) continue;
      if (LAST_USE) {
        __stcs(out + k * THREADS, y);
      } else {
        out[k * THREADS] = y;
      }
    }
  }
};

// Chan's merge for many parts at once, which hold `count` values in all; the first is not empty.
// With LANES = 32 a warp shares the work, and with 1 each thread does all of it, which for a
// handful of parts is quicker than ten shuffles.
template <int LANES>
__device__ Moments merge_all(const Moments* parts, int part_count, float count) {
  const float origin = parts[0].mean;  // sums of small differences keep more digits
  float offset = 0.0f, m2 = 0.0f;
  for (int i = threadIdx.x % LANES; i < part_count; i += LANES) {
    offset += parts[i].count * (parts[i].mean - origin);
  }
  const float mean = origin + __fdividef(LANES == 1 ? offset : warp_sum(offset), count);
  for (int i = threadIdx.x % LANES; i < part_count; i += LANES) {
    const float delta = parts[i].mean - mean;
    m2 += parts[i].m2 + parts[i].count * delta * delta;
  }
  return {count, mean, LANES == 1 ? m2 : warp_sum(m2)};
}

template <class Vector, int PER_THREAD>
__device__ Moments block_moments(const Slice<Vector, PER_THREAD>& slice) {
  __shared__ __align__(16) Moments parts[WARPS];
  const Moments mine = slice.warp_moments();
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = mine;
  __syncthreads();  // all warps have written before any reads
  return merge_all<1>(parts, WARPS, slice.length * slice.WIDTH);
}

}  // namespace course::groupnorm
