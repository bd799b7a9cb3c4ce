// The backward pass on [N, C, HW]. A group that fits in a block or a cluster is read once, and a larger one again from L2.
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
  Vector x[PER_THREAD], dy[PER_THREAD];
  Floats<WIDTH> u[PER_THREAD], dz[PER_THREAD];

  __device__ bool holds(int k) const { return 32 * k < left; }

  template <bool LAST_USE = false>
  __device__ void load(const Pass<Number>& p, unsigned number) {
    const unsigned row = number / p.channel_parts, length = p.layer.HW / WIDTH;
    const unsigned start = number % p.channel_parts * LENGTH + threadIdx.x % 32;
    first = size_t(row) * length + start;
    left = int(length - start);
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      x[k] = dy[k] = {};
      if (!holds(k)) continue;
      x[k] = Vector::template load<LAST_USE>((const Vector*)p.layer.x + first + 32 * k);
      dy[k] = Vector::template load<LAST_USE>((const Vector*)p.dy + first + 32 * k);
    }
    channel = Channel(p.layer, row / p.layer.C, row % p.layer.C);
  }

  __device__ void derive(int k) {
    u[k] = x[k].floats().each([&](float v, int) { return channel.u(v); });
    dz[k] = dy[k].floats().each([&](float v, int j) { return channel.dz(u[k].at[j], v); });
  }

  // If it will be loaded AGAIN, it needs fewer registers.
  template <bool AGAIN = false>
  __device__ Sums measure(const Pass<Number>& p, unsigned number) {
    load(p, number);
#pragma unroll
    for (int k = 0; k < PER_THREAD && !AGAIN; k++) derive(k);
    Sums sums = {};
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      if (AGAIN) derive(k);
      const auto products = dz[k].each([&](float v, int j) { return v * u[k].at[j]; });
      if (holds(k)) sums.add({dz[k].total(), products.total()});
    }
    sums = {warp_sum(sums.dz), warp_sum(sums.dz_u)};
    if (threadIdx.x % 32 == 0) p.parts[number] = sums;
    return sums;
  }

  template <bool AGAIN = false>
  __device__ void store(const Pass<Number>& p, Sums means) {
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
      if (AGAIN) derive(k);
      auto dx = [&](float v, int j) { return channel.dx(u[k].at[j], v, means); };
      if (holds(k)) ((Vector*)p.dx)[first + 32 * k].template store<AGAIN>(dz[k].each(dx));
    }
  }
};

// A block, or a cluster of them, for each group. Every warp tells every block its sums.
template <class Run, bool IN_CLUSTER>
__global__ void __launch_bounds__(THREADS, 3) in_registers(Pass<typename Run::Number> p) {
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

// A slice's weighted sums in one word, so that one access moves both. The launcher sets every bit.
using Partial = unsigned long long;
constexpr Partial UNWRITTEN = ~Partial(0);

__device__ inline void post(volatile Partial* partial, Sums sums) {
  const Partial word = Partial(__float_as_uint(sums.dz_u)) << 32 | __float_as_uint(sums.dz);
  *partial = min(word, UNWRITTEN - 1);  // which is still two NaNs
}

__device__ inline Sums await(const volatile Partial* partial) {
  Partial word = *partial;
  while (word == UNWRITTEN) word = *partial;
  return {__uint_as_float(unsigned(word)), __uint_as_float(unsigned(word >> 32))};
}

constexpr int MOST_SLICES = 512;  // of a group, since each of its blocks reads all their partials

template <class Number>
struct Pipeline {
  Pass<Number> p;
  Partial* partials;  // one for each slice, and then the ticket counter
  unsigned slices, group_slices, lag;
  int slice_runs;

  // Calls visit(number) for this warp's runs of a slice.
  template <class Visit>
  __device__ void for_each_run(unsigned slice, Visit visit) const {
    const int first = slice % group_slices * slice_runs;
    const int end = min(first + slice_runs, p.group_parts());
#pragma unroll 1
    for (int run = first + threadIdx.x / 32; run < end; run += WARPS) {
      visit(slice / group_slices * p.group_parts() + run);
    }
  }
};

// As in the forward pass, each block takes a ticket, measures one slice, and then finishes the slice
// `lag` places before it, which is still in L2.
template <class Run>
__global__ void __launch_bounds__(THREADS, 4) through_l2(Pipeline<typename Run::Number> pipeline) {
  const auto& p = pipeline.p;
  __shared__ unsigned ticket;
  __shared__ Sums of_warps[2][WARPS];
  auto total = [&](Sums of_warp, Sums(&all)[WARPS]) {
    if (threadIdx.x % 32 == 0) all[threadIdx.x / 32] = of_warp;
    __syncthreads();  // all warps have written before any reads
    Sums sums = {};
    for (const Sums& one : all) sums.add(one);
    return sums;
  };
  if (threadIdx.x == 0) ticket = atomicAdd(&pipeline.partials[pipeline.slices], 1) + 1;
  __syncthreads();  // the ticket is there
  Run run;

  if (ticket < pipeline.slices) {
    Sums weighted = {};
    pipeline.for_each_run(ticket, [&](unsigned number) {
      const Sums sums = run.template measure<true>(p, number);
      weighted.add(sums, run.channel.weight);
    });
    weighted = total(weighted, of_warps[0]);
    if (threadIdx.x == 0) post(&pipeline.partials[ticket], weighted);
  }
  if (ticket < pipeline.lag) return;

  const unsigned slice = ticket - pipeline.lag;
  Sums sums = {};
  const Partial* of_group = pipeline.partials + (slice - slice % pipeline.group_slices);
  for (unsigned i = threadIdx.x; i < pipeline.group_slices; i += THREADS)
    sums.add(await(of_group + i));
  sums = total({warp_sum(sums.dz), warp_sum(sums.dz_u)}, of_warps[1]);
  pipeline.for_each_run(slice, [&](unsigned number) {
    run.template load<true>(p, number);
    run.template store<true>(p, {sums.dz / p.group_size(), sums.dz_u / p.group_size()});
  });
}

template <class Run>
void launch_through_l2(Pass<typename Run::Number>& p, Partial* partials, cudaStream_t stream) {
  p.channel_parts = parts_of(p.layer.HW / Run::WIDTH, Run::LENGTH);
  const int slice_runs = parts_of(p.group_parts(), WARPS * MOST_SLICES) * WARPS;
  const unsigned group_slices = parts_of(p.group_parts(), slice_runs);
  const unsigned slices = p.layer.N * p.layer.G * group_slices;
  const unsigned lag = group_slices + card_attribute(cudaDevAttrMultiProcessorCount);
  cudaMemsetAsync(partials, 0xff, (slices + 1) * sizeof(Partial), stream);
  through_l2<Run>
      <<<slices + lag, THREADS, 0, stream>>>({p, partials, slices, group_slices, lag, slice_runs});
}

template <class Run>
void launch_runs(Pass<typename Run::Number> p, Partial* partials, cudaStream_t stream) {
  const auto& layer = p.layer;
  p.channel_parts = parts_of(layer.HW / Run::WIDTH, Run::LENGTH);
  const int blocks = parts_of(p.group_parts(), WARPS);
  if (blocks > (has_clusters() ? MAX_CLUSTER_BLOCKS : 1)) {
    launch_through_l2<typename Run::Short>(p, partials, stream);
  } else {
    const auto kernel = blocks > 1 ? in_registers<Run, true> : in_registers<Run, false>;
    launch(kernel, layer.N * layer.G * blocks, THREADS, blocks, true, stream, p);
  }
  if (p.dweights || p.dbiases) {
    launch(summarise<typename Run::Number>, layer.C, THREADS, 1, true, stream, p);
  }
}

template <class Number>
void contiguous(const Pass<Number>& p, Partial* partials, cudaStream_t stream) {
  using Four = Vector<Number, 4>;
  if (!Four::fits(p.layer.HW, p.layer.x, p.dy, p.dx)) {
    launch_runs<Run<Vector<Number, 1>, 8>>(p, partials, stream);
  } else if (p.layer.HW <= 4 * Run<Four, 5>::LENGTH) {
    launch_runs<Run<Four, 5>>(p, partials, stream);
  } else {
    launch_runs<Run<Four, 8>>(p, partials, stream);
  }
}

}  // namespace course::groupnorm::backward
