// The backward pass on [N, C, HW]. A group that fits in a block or a cluster is read once.
#pragma once

#include <course/detail/groupnorm/gradients.cuh>
#include <course/slices.cuh>

namespace course::groupnorm::backward {

// A run of one channel, in the registers of one warp. Its sums are one of that channel's parts.
template <class Vector, int PER_THREAD>
struct Run {
  using Number = typename Vector::Number;
  using Short = Run<Vector, Vector::BYTES == 16 ? 4 : PER_THREAD>;       // for more warps on an SM
  static constexpr int WIDTH = Vector::WIDTH, LENGTH = 32 * PER_THREAD;  // in vectors

  size_t first;
  int left = 0;  // from this lane's first vector to the end of the channel
  Channel channel = {};
  Floats<WIDTH> u[PER_THREAD], dz[PER_THREAD];

  __device__ bool holds(int k) const { return 32 * k < left; }

  template <bool LAST_USE = false>
  __device__ void load(const Pass<Number>& p, unsigned number) {
    const unsigned row = number / p.channel_parts, length = p.layer.HW / WIDTH;
    const unsigned start = number % p.channel_parts * LENGTH + threadIdx.x % 32;
    first = size_t(row) * length + start;
    left = int(length - start);
    Vector x[PER_THREAD] = {}, dy[PER_THREAD] = {};
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      if (!holds(k)) continue;
      x[k] = Vector::template load<LAST_USE>((const Vector*)p.layer.x + first + 32 * k);
      dy[k] = Vector::template load<LAST_USE>((const Vector*)p.dy + first + 32 * k);
    }
    channel = Channel(p.layer, row / p.layer.C, row % p.layer.C);
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      u[k] = x[k].floats().each([&](float v, int) { return channel.u(v); });
      dz[k] = dy[k].floats().each([&](float v, int j) { return channel.dz(u[k].at[j], v); });
    }
  }

  __device__ Sums measure(const Pass<Number>& p, unsigned number) {
    load(p, number);
    Sums sums = {};
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      const auto products = dz[k].each([&](float v, int j) { return v * u[k].at[j]; });
      if (holds(k)) sums.add({dz[k].total(), products.total()});
    }
    sums = {warp_sum(sums.dz), warp_sum(sums.dz_u)};
    if (threadIdx.x % 32 == 0) p.parts[number] = sums;
    return sums;
  }

  __device__ void store(const Pass<Number>& p, Sums means) const {
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      auto dx = [&](float v, int j) { return channel.dx(u[k].at[j], v, means); };
      if (holds(k)) ((Vector*)p.dx)[first + 32 * k].store(dz[k].each(dx));
    }
  }
};

// A block, or a cluster of them, for each group. Every warp tells every block its sums.
template <class Run, bool IN_CLUSTER>
__global__ void __launch_bounds__(THREADS, 2) in_registers(Pass<typename Run::Number> p) {
  __shared__ Sums parts[MAX_CLUSTER_BLOCKS * WARPS];
  const int runs = p.group_parts(), blocks = parts_of(runs, WARPS), lane = threadIdx.x % 32;
  const int mine = blockIdx.x % blocks * WARPS + threadIdx.x / 32;
  if (IN_CLUSTER) cluster_arrive_relaxed();
  wait_for_previous_kernel();
  let_next_kernel_start();
  Run run;
  Sums weighted = {};
  if (mine < runs) {
    const Sums sums = run.measure(p, blockIdx.x / blocks * runs + mine);
    weighted.add(sums, run.channel.weight);
  }
  if (IN_CLUSTER) {
    cluster_wait();  // every block has started, so its shared memory exists
    if (lane < blocks) *in_block(&parts[mine], lane) = weighted;
    cluster_arrive();
    cluster_wait();  // all parts have arrived
  } else {
    if (lane == 0) parts[mine] = weighted;
    __syncthreads();  // all warps have written before any reads
  }
  Sums all = {};
  for (int i = lane; i < runs; i += 32) all.add(parts[i]);
  run.store(p, {warp_sum(all.dz) / p.group_size(), warp_sum(all.dz_u) / p.group_size()});
}

template <class Run, bool FINISH>
__global__ void __launch_bounds__(THREADS) run_by_run(Pass<typename Run::Number> p) {
  const unsigned block = FINISH ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const int number = block * WARPS + threadIdx.x / 32;
  wait_for_previous_kernel();
  if (number >= p.layer.N * p.layer.C * p.channel_parts) return;
  Run run;
  if (FINISH) {
    const Sums means = p.means[number / p.group_parts()];
    run.template load<true>(p, number);
    run.store(p, means);
  } else {
    run.measure(p, number);
  }
}

template <class Run>
void launch_runs(Pass<typename Run::Number> p, cudaStream_t stream) {
  const auto& layer = p.layer;
  p.channel_parts = parts_of(layer.HW / Run::WIDTH, Run::LENGTH);
  const int blocks = parts_of(p.group_parts(), WARPS), groups = layer.N * layer.G;
  if (blocks > (has_clusters() ? MAX_CLUSTER_BLOCKS : 1)) {
    using Short = typename Run::Short;
    p.channel_parts = parts_of(layer.HW / Short::WIDTH, Short::LENGTH);
    const int all_blocks = parts_of(groups * p.group_parts(), WARPS);
    return in_two_passes(run_by_run<Short, false>, run_by_run<Short, true>, all_blocks, p, stream);
  }
  const auto kernel = blocks > 1 ? in_registers<Run, true> : in_registers<Run, false>;
  launch(kernel, groups * blocks, THREADS, blocks, true, stream, p);
  if (p.dweights || p.dbiases) {
    launch(summarise<typename Run::Number>, layer.C, THREADS, 1, true, stream, p);
  }
}

template <class Number>
void contiguous(const Pass<Number>& p, cudaStream_t stream) {
  using Four = Vector<Number, 4>;
  if (!Four::fits(p.layer.HW, p.layer.x, p.dy, p.dx)) {
    launch_runs<Run<Vector<Number, 1>, 8>>(p, stream);
  } else if (p.layer.HW <= 4 * Run<Four, 5>::LENGTH) {
    launch_runs<Run<Four, 5>>(p, stream);
  } else {
    launch_runs<Run<Four, 8>>(p, stream);
  }
}

}  // namespace course::groupnorm::backward
