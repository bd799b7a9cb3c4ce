// GroupNorm+SiLU on [N, HW, C] in one kernel. A block measures its rows, and keeps as many as it
// can on the chip while its team exchanges sums. Then it goes back over them, the last first.
#pragma once

#include <cooperative_groups.h>

#include <course/detail/groupnorm/slab.cuh>
#include <course/silu.cuh>

namespace course::groupnorm::channels_last {

template <class Number>
struct Pass {
  Layer<Number> layer;
  Number* out;
  Sums* parts;  // of teams in the grid: [N, G, team]
  Plan plan;
  double share;  // of one value in its group
};

// Each thread gives the sums of its two groups, and gets those of the whole team.
template <class Vector>
__device__ void exchange(Sums (&sums)[2], Sums* of_threads, const Slab<Vector>& slab,
                         const Pass<typename Vector::Number>& p) {
  __shared__ Sums of_blocks[MOST_GROUPS + 1][MAX_CLUSTER_BLOCKS + 1];
  const Plan& plan = p.plan;
  const int lane = threadIdx.x % 32, width = plan.width.value;
  const bool in_cluster = plan.team > 1 && !plan.in_grid;
  Sums* parts = p.parts + slab.number * plan.groups * plan.team;
  of_threads[threadIdx.x] = sums[0], of_threads[blockDim.x + threadIdx.x] = sums[1];
  __syncthreads();                 // all have written before any reads
  if (in_cluster) cluster_wait();  // every block has started, so its shared memory exists
  for (int group = threadIdx.x / 32; group < plan.groups; group += blockDim.x / 32) {
    Sums sum = {};
#pragma unroll 1
    for (int i = lane; i < plan.rows_at_once * plan.span.value; i += 32) {
      const int row = plan.span.into(i);
      const int column = unsigned(group * width) / Vector::WIDTH + i - row * plan.span.value;
      const int offset = column * Vector::WIDTH - group * width;
      if (offset < width) {
        sum.add(of_threads[(offset < 0) * blockDim.x + row * plan.columns.value + column]);
      }
    }
    sum = sum.of_warp();
    if (in_cluster) {
      if (lane < plan.team) *in_block(&of_blocks[group][slab.rank], lane) = sum;
    } else if (lane == 0) {
      (plan.in_grid ? parts[group * plan.team + slab.rank] : of_blocks[group][0]) = sum;
    }
  }
  if (plan.in_grid) {
    cooperative_groups::this_grid().sync();
#pragma unroll 2
    for (int group = threadIdx.x / 32; group < plan.groups; group += blockDim.x / 32) {
      Sums sum = {};
      for (int first = lane; first < plan.team; first += 5 * 32) {
        Sums some[5] = {};
#pragma unroll
        for (int k = 0; k < 5; k++) {
          if (first + 32 * k < plan.team) some[k] = parts[group * plan.team + first + 32 * k];
        }
        for (const Sums& one : some) sum.add(one);
      }
      sum = sum.of_warp();
      if (lane == 0) of_blocks[group][0] = sum;
    }
  }
  if (in_cluster) {
    cluster_arrive(), cluster_wait();
  } else {
    __syncthreads();
  }
  const int second = min(slab.group + 1, plan.groups - 1);
  sums[0] = of_blocks[slab.group][0], sums[1] = of_blocks[second][0];
#pragma unroll
  for (int rank = 1; rank < MAX_CLUSTER_BLOCKS; rank++) {
    if (in_cluster && rank < plan.team) {
      sums[0].add(of_blocks[slab.group][rank]), sums[1].add(of_blocks[second][rank]);
    }
  }
}

template <class Vector>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    in_slabs(const __grid_constant__ Pass<typename Vector::Number> p) {
  constexpr int WIDTH = Vector::WIDTH;
  extern __shared__ Sums of_threads[];  // [2, threads], and then the batches that are kept
  Vector* kept = reinterpret_cast<Vector*>(of_threads + 2 * blockDim.x) + threadIdx.x;
  const Vector* x = reinterpret_cast<const Vector*>(p.layer.x);
  const Slab<Vector> slab(p.layer, p.plan);
  if (p.plan.team > 1 && !p.plan.in_grid) cluster_arrive_relaxed();
  wait_for_previous_kernel();

  Vector values[BATCH], weights = {}, biases = {};
  if (p.layer.weights) {
    weights = Vector::load(reinterpret_cast<const Vector*>(p.layer.weights + slab.channel));
  }
  if (p.layer.biases) {
    biases = Vector::load(reinterpret_cast<const Vector*>(p.layer.biases + slab.channel));
  }
  Sums sums[2] = {};
#pragma unroll 1
  for (int batch = 0; batch < slab.batches; batch++) {
    const bool is_last_use = batch < p.plan.uncached || batch + 1 == slab.batches;
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      values[k] = {};
      if (slab.holds(batch, k) && is_last_use) {
        values[k] = Vector::template load<true>(x + slab.at(batch, k));
      }
      if (slab.holds(batch, k) && !is_last_use) values[k] = Vector::load(x + slab.at(batch, k));
    }
    if (batch < p.plan.kept) {
#pragma unroll
      for (int k = 0; k < BATCH; k++) kept[(batch * BATCH + k) * blockDim.x] = values[k];
    }
    add_batch(sums, values, slab, batch);
  }
  exchange(sums, of_threads, slab, p);

  const Statistics first = sums[0].statistics(p.share, p.layer.eps);
  const Statistics second = sums[1].statistics(p.share, p.layer.eps);
  if (p.layer.statistics && slab.rank == 0 && threadIdx.x < p.plan.columns.value) {
    Statistics* statistics = p.layer.statistics + slab.number * p.plan.groups + slab.group;
    if (slab.group * p.plan.width.value == threadIdx.x * WIDTH) statistics[0] = first;
    if (slab.in_first < WIDTH) statistics[1] = second;
  }
  const Floats<WIDTH> shift = biases.floats();
  const Floats<WIDTH> mean =
      shift.each([&](float, int j) { return j < slab.in_first ? first.mean : second.mean; });
  const Floats<WIDTH> scale = weights.floats().each([&](float weight, int j) {
    return (p.layer.weights ? weight : 1.0f) * (j < slab.in_first ? first.rstd : second.rstd);
  });
  auto finish = [&](float v, int j) {
    return fast_silu((v - mean.at[j]) * scale.at[j] + shift.at[j]);
  };
#pragma unroll 1
  for (int batch = slab.batches - 1; batch >= 0; batch--) {
    const bool is_kept = batch <= p.plan.kept;
#pragma unroll
    for (int k = 0; k < BATCH; k++) {  // each register is filled again as soon as it is free
      const Vector now = values[k];
      if (batch > 0 && is_kept) values[k] = kept[((batch - 1) * BATCH + k) * blockDim.x];
      if (!is_kept && slab.holds(batch - 1, k)) {
        values[k] = Vector::template load<true>(x + slab.at(batch - 1, k));
      }
      if (!slab.holds(batch, k)) continue;
      Vector out = {};
      out.store(now.floats().each(finish));
      // While x is still being read again, the output should not push it out of L2.
      if (is_kept) reinterpret_cast<Vector*>(p.out)[slab.at(batch, k)] = out;
      if (!is_kept) __stcs(&reinterpret_cast<Vector*>(p.out)[slab.at(batch, k)].bits, out.bits);
    }
  }
}

template <class Vector>
void launch_for(const Layer<typename Vector::Number>& layer, typename Vector::Number* out,
                Sums* parts, cudaStream_t stream) {
  const Plan plan = Planner<Vector>(layer).plan(parts != nullptr);
  const Pass<typename Vector::Number> p = {layer, out, parts, plan,
                                           1.0 / plan.width.value / layer.HW};
  const int blocks = layer.N * plan.slabs * plan.team;
  const size_t bytes = plan.threads * (2 * sizeof(Sums) + plan.kept * BATCH * sizeof(Vector));
  // Always the same limit, so that one thread's launch cannot lower it under another's.
  const auto kernel = in_slabs<Vector>;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes());
  cudaLaunchAttribute attributes[2];
  unsigned count = 0;
  if (plan.in_grid) {
    attributes[count].id = cudaLaunchAttributeCooperative;
    attributes[count++].val.cooperative = 1;
  } else {
    count = set_attributes(attributes, plan.team, true);
  }
  const cudaLaunchConfig_t config = {dim3(blocks), dim3(plan.threads), bytes,
                                     stream,       attributes,         count};
  cudaLaunchKernelEx(&config, kernel, p);
}

// Calls use(vector) with the widest that the layer allows.
template <class Number, class Use>
auto with_vector(const Layer<Number>& layer, const Number* out, Use use) {
  auto suits = [&](auto vector) {
    const int width = layer.C / layer.G;
    return vector.WIDTH <= width + std::gcd(width, vector.WIDTH) &&
           vector.fits(layer.C, layer.x, layer.weights, layer.biases, out);
  };
  if (Vector<Number, 16 / sizeof(Number)> wide = {}; suits(wide)) return use(wide);
  if (Vector<Number, 8 / sizeof(Number)> narrow = {}; suits(narrow)) return use(narrow);
  return use(Vector<Number, 1>{});
}

// Allocating takes as long as a small kernel, and only teams in the grid need scratch.
template <class Number>
size_t scratch_bytes(const Layer<Number>& layer) {
  const Plan plan = with_vector<Number>(
      layer, nullptr, [&](auto vector) { return Planner<decltype(vector)>(layer).plan(true); });
  return plan.in_grid ? sizeof(Sums) * MOST_GROUPS * multiprocessors() : 0;
}

template <class Number>
void forward(const Layer<Number>& layer, Number* out, void* scratch, cudaStream_t stream) {
  layer.require_sizes();
  require(layer.C / layer.G <= MOST_THREADS, "at most 512 channels in a group");
  if (layer.is_empty()) return;
  with_vector(layer, out, [&](auto vector) {
    launch_for<decltype(vector)>(layer, out, (Sums*)scratch, stream);
  });
}

}  // namespace course::groupnorm::channels_last
