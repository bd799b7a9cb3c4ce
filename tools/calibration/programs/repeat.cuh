// Times one instruction, repeated in independent chains: one chain for a latency, many for a rate.
#pragma once

#include "common.cuh"

struct Shape {
  int threads = 32, blocks = 1, cluster = 1, rounds = 64;
};

// A chain starts at first(chain, zero), and goes on by x = step(x, another chain's x). The
// compiler knows neither that `zero` is 0 nor that all lanes share it, so it can fold nothing.
template <int Chains, int Steps, class First, class Step>
__global__ void repeat(First first, Step step, int rounds, int zero) {
  decltype(first(0, 0)) x[Chains];
#pragma unroll
  for (int chain = 0; chain < Chains; ++chain) x[chain] = first(chain, zero * threadIdx.x);

  long long start = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {  // the first warms the caches
    __syncthreads();                      // all warps start together
    start = clock64();
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
#pragma unroll
      for (int i = 0; i < Steps; ++i) x[i % Chains] = step(x[i % Chains], x[(i + 3) % Chains]);
    }
  }
  __syncthreads();  // the slowest warp has finished
  if (threadIdx.x == 0) block_cycles[blockIdx.x] = clock64() - start;
  if (zero) memcpy(results, x, sizeof(x));
}

template <int Chains, int Steps, class First, class Step>
double round_cycles(Shape shape, First first, Step step) {
  cudaLaunchAttribute cluster = {.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {unsigned(shape.cluster), 1, 1};
  cudaLaunchConfig_t config = {.gridDim = dim3(shape.blocks), .blockDim = dim3(shape.threads)};
  config.attrs = &cluster;
  config.numAttrs = shape.cluster > 1;
  std::vector<double> cycles;
  for (int i = 0; i < 3; ++i) {
    auto kernel = repeat<Chains, Steps, First, Step>;
    check(cudaLaunchKernelEx(&config, kernel, first, step, shape.rounds, 0));
    cycles.push_back(mean_block_cycles(shape.blocks) / shape.rounds);
  }
  return median(cycles);
}

// The difference between two lengths of loop leaves out the loop's own cost.
template <int Chains, int Steps, class First, class Step>
double step_cycles(Shape shape, First first, Step step) {
  double longer = round_cycles<Chains, 2 * Steps>(shape, first, step);
  return (longer - round_cycles<Chains, Steps>(shape, first, step)) / Steps;
}

template <class First, class Step>
double latency(First first, Step step, Shape shape = {}) {
  return step_cycles<1, 16>(shape, first, step);
}

// For each warp instruction, of a unit that the whole SM shares.
template <class First, class Step>
double sm_cycles(First first, Step step, Shape shape = {.threads = 512}) {
  return step_cycles<8, 48>(shape, first, step) / (shape.threads / 32);
}

// The same, of a unit that each of the four schedulers has to itself.
template <class First, class Step>
double scheduler_cycles(First first, Step step) {
  return 4 * sm_cycles(first, step);
}

// A `first` for chains whose values do not matter.
template <class T>
struct Any {
  __device__ T operator()(int chain, int zero) const { return T(zero * (chain + 1) + chain); }
};
