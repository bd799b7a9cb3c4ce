// The gradients of GELU(LayerNorm(x)). With u for the normalised values and du for their gradient,
// dx = rstd * (du - mean(du) - u * mean(du * u)). So one pass adds up, and another finishes.
#pragma once

#include <course/detail/passes/column_sums.cuh>
#include <course/detail/passes/norm.cuh>

namespace course::passes {

constexpr int HELD = 8, STRIP = HELD * THREADS;  // values of a sample, for a thread and for a block

using Held = Floats<HELD>;

// A thread's values of a strip, as they are loaded: in vectors of COUNT.
template <class T, int COUNT>
struct Fetched {
  using Each = Vector<T, COUNT>;

  Each vectors[HELD / COUNT] = {};

  // `array` and `left` count from this thread's first value.
  __device__ Fetched(const T* array, int left) {
#pragma unroll
    for (int k = 0; k < HELD / COUNT; k++) {
      if (k * COUNT * THREADS < left) {
        vectors[k] = Each::load(reinterpret_cast<const Each*>(array) + k * THREADS);
      }
    }
  }

  __device__ Held floats() const {
    return Held{}.each([&](float, int j) { return vectors[j / COUNT].floats().at[j % COUNT]; });
  }

  __device__ static void store(T* array, int left, const Held& values) {
#pragma unroll
    for (int k = 0; k < HELD / COUNT; k++) {
      Each vector = {};
      vector.store(Floats<COUNT>{}.each([&](float, int j) { return values.at[k * COUNT + j]; }));
      if (k * COUNT * THREADS < left) reinterpret_cast<Each*>(array)[k * THREADS] = vector;
    }
  }
};

struct Gradients {
  Norm norm;
  const Number *dy, *residual;
  Number* dx;
  Parameter *dweight, *dbias;
  int groups;                // of samples, enough to fill the card
  float* of_groups;          // [2, groups, n()]: shares of dweight and dbias, if there are several
  float2 *of_warps, *means;  // of du and of du * u: [N, warps()] sums, and [N] means

  Gradients(const Norm& norm, Scratch& scratch) : norm(norm) {
    groups = std::clamp(3 * card_attribute(cudaDevAttrMultiProcessorCount) / strips(), 1, norm.N);
    scratch.take(of_groups, groups > 1 ? size_t(2) * groups * n() : 0);
    scratch.take(of_warps, size_t(norm.N) * warps());
    scratch.take(means, norm.N);
  }

  __host__ __device__ int n() const { return norm.C * norm.L; }
  __host__ __device__ int strips() const { return parts_of(n(), STRIP); }
  __host__ __device__ int warps() const { return strips() * (THREADS / 32); }
  __host__ __device__ Shares shares(int of_bias) const {
    return {of_groups + size_t(of_bias) * groups * n(), groups > 1 ? groups : 0, n()};
  }
};

// Sets u, and returns the gradient of u * w + b.
__device__ inline Held through_gelu(Held& u, const Held& x, const Held& dy, const Held& w,
                                    const Held& b, Statistics s) {
  u = x.each([&](float v, int) { return (v - s.mean) * s.rstd; });
  return dy.each(
      [&](float dv, int j) { return dv * slope_of_activation(u.at[j] * w.at[j] + b.at[j]); });
}

// A block takes its strip of every `groups`-th sample, and fetches each while it works on the last.
template <int COUNT>
__global__ void __launch_bounds__(THREADS, COUNT > 1 ? 3 : 2) add_up(Gradients g) {
  const int strip = blockIdx.x / g.groups, group = blockIdx.x % g.groups, N = g.norm.N;
  const int first = strip * STRIP + threadIdx.x * COUNT, left = g.n() - first;
  wait_for_previous_kernel();
  let_next_kernel_start();
  auto fetch = [&](const Number* array, int sample) {
    return Fetched<Number, COUNT>(array + size_t(sample) * g.n() + first, sample < N ? left : 0);
  };
  auto x = fetch(g.norm.x, group), dy = fetch(g.dy, group);
  Statistics s = g.norm.statistics[group];
  const Held w = Fetched<Parameter, COUNT>(g.norm.weight + first, left).floats();
  const Held b = Fetched<Parameter, COUNT>(g.norm.bias + first, left).floats();
  Held dw = {}, db = {};
  for (int sample = group; sample < N; sample += g.groups) {
    const auto next_x = fetch(g.norm.x, sample + g.groups),
               next_dy = fetch(g.dy, sample + g.groups);
    const Statistics next_s = g.norm.statistics[min(sample + g.groups, N - 1)];
    Held u;
    const Held dv = through_gelu(u, x.floats(), dy.floats(), w, b, s);
    float plain = 0.0f, along_u = 0.0f;
#pragma unroll
    for (int j = 0; j < HELD; j++) {
      const float dv_u = dv.at[j] * u.at[j];
      dw.at[j] += dv_u, db.at[j] += dv.at[j];
      plain += dv.at[j] * w.at[j], along_u += dv_u * w.at[j];
    }
    const float2 sums = {warp_sum(plain), warp_sum(along_u)};
    if (threadIdx.x % 32 == 0) {
      g.of_warps[size_t(sample) * g.warps() + strip * (THREADS / 32) + threadIdx.x / 32] = sums;
    }
    x = next_x, dy = next_dy, s = next_s;
  }
  if (g.groups == 1) {
    Fetched<Parameter, COUNT>::store(g.dweight + first, left, dw);
    return Fetched<Parameter, COUNT>::store(g.dbias + first, left, db);
  }
  auto store_share = [&](int row, const Held& share) {
    using Each = Vector<float, (COUNT < 4 ? COUNT : 4)>;
#pragma unroll
    for (int j = 0; j < HELD; j += Each::WIDTH) {
      const int i = j / COUNT * COUNT * THREADS + j % COUNT;
      Each* to = reinterpret_cast<Each*>(g.of_groups + size_t(row) * g.n() + first + i);
      if (i < left) {
        to->store(Floats<Each::WIDTH>{}.each([&](float, int k) { return share.at[j + k]; }));
      }
    }
  };
  store_share(group, dw), store_share(g.groups + group, db);
}

// A block for each sample, and then some for the shares.
__global__ void __launch_bounds__(THREADS) collect(Gradients g) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (const int block = int(blockIdx.x) - g.norm.N; block >= 0) {
    Parameter* gradient = block % 2 ? g.dbias : g.dweight;
    return g.shares(block % 2).add_up(block / 2,
                                      [&](int i, float sum) { narrow(gradient[i], sum); });
  }
  const float2* of_warps = g.of_warps + size_t(blockIdx.x) * g.warps();
  float plain = 0.0f, along_u = 0.0f;
  for (int first = threadIdx.x; first < g.warps(); first += 16 * THREADS) {
    float2 sums[16];
#pragma unroll
    for (int k = 0; k < 16; k++) {
      sums[k] = first + k * THREADS < g.warps() ? of_warps[first + k * THREADS] : float2{};
    }
    for (const float2& sum : sums) plain += sum.x, along_u += sum.y;
  }
  const float2 means = {block_sum(plain) / g.n(), block_sum(along_u) / g.n()};
  if (threadIdx.x == 0) g.means[blockIdx.x] = means;
}

// Neighbouring blocks have the same strip, and find its parameters in L2.
template <int COUNT>
__global__ void __launch_bounds__(THREADS) finish(Gradients g) {
  const unsigned block = gridDim.x - 1 - blockIdx.x, sample = block % g.norm.N;
  const int first = block / g.norm.N * STRIP + threadIdx.x * COUNT, left = g.n() - first;
  const size_t at = size_t(sample) * g.n() + first;
  const Fetched<Number, COUNT> x(g.norm.x + at, left), dy(g.dy + at, left),
      residual(g.residual + at, left);
  const Fetched<Parameter, COUNT> weights(g.norm.weight + first, left),
      biases(g.norm.bias + first, left);
  wait_for_previous_kernel();  // which makes only the means
  const Statistics s = g.norm.statistics[sample];
  const float2 means = g.means[sample];
  Held u, w = weights.floats();
  const Held dv = through_gelu(u, x.floats(), dy.floats(), w, biases.floats(), s);
  auto add = [&](float sum, int j) {
    return sum + s.rstd * (dv.at[j] * w.at[j] - means.x - u.at[j] * means.y);
  };
  Fetched<Number, COUNT>::store(g.dx + at, left, residual.floats().each(add));
}

// Every tensor is [N, C, L] or [C, L]. dx includes `residual`, the gradient that bypassed the norm.
inline void find_gradients(Gradients g, const void* dy, const void* residual, void* dx,
                           void* dweight, void* dbias, cudaStream_t stream) {
  g.dy = (const Number*)dy, g.residual = (const Number*)residual, g.dx = (Number*)dx;
  g.dweight = (Parameter*)dweight, g.dbias = (Parameter*)dbias;
  using Wide = Vector<Parameter, 16 / sizeof(Parameter)>;
  const bool fits =
      Wide::fits(g.n(), g.norm.x, g.norm.weight, g.norm.bias, dy, residual, dx, dweight, dbias);
  launch(fits ? add_up<Wide::WIDTH> : add_up<1>, g.groups * g.strips(), THREADS, 1, true, stream,
         g);
  launch(collect, g.norm.N + 2 * g.shares(0).blocks(), THREADS, 1, true, stream, g);
  launch(fits ? finish<Wide::WIDTH> : finish<1>, g.norm.N * g.strips(), THREADS, 1, true, stream,
         g);
}

}  // namespace course::passes
