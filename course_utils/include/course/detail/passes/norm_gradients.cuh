// The gradients of GELU(LayerNorm(x)). With u for the normalised values and du for their gradient,
// dx = rstd * (du - mean(du) - u * mean(du * u)). So one pass adds up, and another finishes.
#pragma once

#include <course/detail/passes/column_sums.cuh>
#include <course/detail/passes/norm.cuh>

namespace course::passes {

// Dy is the tile of dy's layout.
template <class Dy>
struct Gradients {
  Norm norm;
  const Number *dy, *residual;
  Number* dx;
  Parameter *dweight, *dbias;
  int groups;                // of samples, enough to fill the card
  float* of_groups;          // [2, groups, C, L]: shares of dweight and dbias, if there are several
  float2 *of_warps, *means;  // of du and of du * u: [N, warps()] sums, and [N] means

  Gradients(const Norm& norm, Scratch& scratch) : norm(norm) {
    const int wanted = 2 * card_attribute(cudaDevAttrMultiProcessorCount);
    groups = std::clamp(wanted / Tile::count(norm.C, norm.L), 1, norm.N);
    scratch.take(of_groups, groups > 1 ? size_t(2) * groups * norm.C * norm.L : 0);
    scratch.take(of_warps, size_t(norm.N) * warps());
    scratch.take(means, norm.N);
  }

  __host__ __device__ int warps() const { return Tile::count(norm.C, norm.L) * (THREADS / 32); }
  __host__ __device__ Shares shares(int of_bias) const {
    const int n = norm.C * norm.L;
    return {of_groups + size_t(of_bias) * groups * n, groups > 1 ? groups : 0, n};
  }

  // dx includes `residual`, the gradient that bypassed the norm.
  void find(const void* dy, const void* residual, void* dx, void* dweight, void* dbias,
            cudaStream_t stream);
};

template <class Dy>
struct Staged {
  ChannelsFirst<Number> x;
  Dy dy;

  __device__ void start_copy(const Gradients<Dy>& g, const Tile& tile, int sample) {
    x.start_copy(g.norm.x, g.norm.N, tile, sample);
    dy.start_copy(g.dy, g.norm.N, tile, sample);
  }

  // Sets u, and returns the gradient of u * w + b.
  __device__ Values through_gelu(Values& u, const Values& w, const Values& b, Statistics s,
                                 const Gradients<Dy>& g, const Tile& tile, int sample,
                                 Place place) const {
    u = x.read(g.norm.x, tile, sample, place).each([&](float v, int) {
      return (v - s.mean) * s.rstd;
    });
    return dy.read(g.dy, tile, sample, place).each([&](float dv, int j) {
      return dv * slope_of_activation(u.at[j] * w.at[j] + b.at[j]);
    });
  }
};

// A block takes its tile of every `groups`-th sample, and copies each while it works on the last.
template <class Dy>
__global__ void __launch_bounds__(THREADS, 2) add_up(Gradients<Dy> g) {
  __shared__ Staged<Dy> stages[2];
  const Norm& norm = g.norm;
  const int number = blockIdx.x / g.groups, group = blockIdx.x % g.groups;
  const Tile tile(number, norm.C, norm.L);
  wait_for_previous_kernel();
  let_next_kernel_start();
  stages[0].start_copy(g, tile, group);
  Values w[PLACES], b[PLACES], dw[PLACES] = {}, db[PLACES] = {};
#pragma unroll
  for (int i = 0; i < PLACES; i++) {
    w[i] = tile.load_first(norm.weight, Place::along_positions(i));
    b[i] = tile.load_first(norm.bias, Place::along_positions(i));
  }
  for (int sample = group, stage = 0; sample < norm.N; sample += g.groups, stage ^= 1) {
    const Statistics s = norm.statistics[sample];
    await_tiles();  // and all have finished with the other stage
    if (sample + g.groups < norm.N) stages[stage ^ 1].start_copy(g, tile, sample + g.groups);
    float plain = 0.0f, along_u = 0.0f;
#pragma unroll
    for (int i = 0; i < PLACES; i++) {
      const Place place = Place::along_positions(i);
      if (!tile.has(place)) continue;
      Values u;
      const Values dv = stages[stage].through_gelu(u, w[i], b[i], s, g, tile, sample, place);
#pragma unroll
      for (int j = 0; j < WIDTH; j++) {
        const float dv_u = dv.at[j] * u.at[j];
        dw[i].at[j] += dv_u, db[i].at[j] += dv.at[j];
        plain += dv.at[j] * w[i].at[j], along_u += dv_u * w[i].at[j];
      }
    }
    const float2 sums = {warp_sum(plain), warp_sum(along_u)};
    const int warp = (number * THREADS + threadIdx.x) / 32;
    if (threadIdx.x % 32 == 0) g.of_warps[size_t(sample) * g.warps() + warp] = sums;
  }
#pragma unroll
  for (int i = 0; i < PLACES; i++) {
    const Place place = Place::along_positions(i);
    if (!tile.has(place)) continue;
    if (g.groups > 1) {
      tile.store_first(g.of_groups, group, place, dw[i]);
      tile.store_first(g.of_groups, g.groups + group, place, db[i]);
    } else {
      tile.store_first(g.dweight, 0, place, dw[i]);
      tile.store_first(g.dbias, 0, place, db[i]);
    }
  }
}

// A block for each sample, and then some for the shares.
template <class Dy>
__global__ void __launch_bounds__(THREADS) collect(Gradients<Dy> g) {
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
    for (int k = 0; k < 16; k++)
      sums[k] = first + k * THREADS < g.warps() ? of_warps[first + k * THREADS] : float2{};
    for (const float2& sum : sums) plain += sum.x, along_u += sum.y;
  }
  const float n = g.norm.C * g.norm.L;
  const float2 means = {block_sum(plain) / n, block_sum(along_u) / n};
  if (threadIdx.x == 0) g.means[blockIdx.x] = means;
}

// Neighbouring blocks have the same tile, and find its parameters in L2.
template <class Dy>
__global__ void __launch_bounds__(THREADS) finish(Gradients<Dy> g) {
  __shared__ Staged<Dy> staged;
  __shared__ ChannelsFirst<Number> residual;
  __shared__ ChannelsFirst<Parameter> weights, biases;
  const Norm& norm = g.norm;
  const unsigned block = gridDim.x - 1 - blockIdx.x;
  const Tile tile(block / norm.N, norm.C, norm.L);
  const int sample = block % norm.N;
  staged.start_copy(g, tile, sample);
  residual.start_copy(g.residual, norm.N, tile, sample);
  weights.start_copy(norm.weight, 1, tile, 0);
  biases.start_copy(norm.bias, 1, tile, 0);
  wait_for_previous_kernel();  // which makes only the means
  const Statistics s = norm.statistics[sample];
  const float2 means = g.means[sample];
  await_tiles();
#pragma unroll
  for (int i = 0; i < PLACES; i++) {
    const Place place = Place::along_positions(i);
    if (!tile.has(place)) continue;
    const Values w = weights.read(norm.weight, tile, 0, place),
                 b = biases.read(norm.bias, tile, 0, place);
    Values u;
    const Values dv = staged.through_gelu(u, w, b, s, g, tile, sample, place);
    auto add = [&](float sum, int j) {
      return sum + s.rstd * (dv.at[j] * w.at[j] - means.x - u.at[j] * means.y);
    };
    tile.store_first(g.dx, sample, place, residual.read(g.residual, tile, sample, place).each(add));
  }
}

template <class Dy>
void Gradients<Dy>::find(const void* dy, const void* residual, void* dx, void* dweight, void* dbias,
                         cudaStream_t stream) {
  this->dy = (const Number*)dy, this->residual = (const Number*)residual, this->dx = (Number*)dx;
  this->dweight = (Parameter*)dweight, this->dbias = (Parameter*)dbias;
  const int tiles = Tile::count(norm.C, norm.L);
  launch(add_up<Dy>, groups * tiles, THREADS, 1, true, stream, *this);
  launch(collect<Dy>, norm.N + 2 * shares(0).blocks(), THREADS, 1, true, stream, *this);
  launch(finish<Dy>, norm.N * tiles, THREADS, 1, true, stream, *this);
}

}  // namespace course::passes
