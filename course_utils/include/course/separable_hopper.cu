// The separable block on Hopper, in the tf32 class.
#include <course/relay_launch.cuh>

#ifndef YIELD
#define YIELD 1
#endif
#ifndef PRE_FROM
#define PRE_FROM 2
#endif
#ifndef PRE_PARTS
#define PRE_PARTS 4
#endif

namespace course::relay {

template <bool ALIGNED>
__device__ void expander(Shared& shared, const Plan& plan) {
  const unsigned me = warp_number() / 4, end = plan.my_chunks();
  const bool fetches = warp_number() % 4 == me;
  if (fetches) fetch_pointwise(shared, plan, me, me);
  if (warp_number() == 0) find_bound(shared, plan);
  Scales scales;
  for (unsigned number = blockIdx.x, first = 0; first < end; number += gridDim.x) {
    const Tile tile(plan, number);
    wait_for_turn(shared, first);  // nothing reads the old window any more
    load_window<ALIGNED>(shared, scales, plan, tile);
#ifdef GATE
    if (first > 0) sync_team(2, THREADS);
#endif
    for (unsigned n = first + me; n < first + plan.chunks; n += 2) {
      const Constants constants(plan, n - first);
      Wide wide = {};
      wait_for_turn(shared, n);
      expand(wide, shared, plan, n);
      if (fetches && n + 2 < end) fetch_pointwise(shared, plan, n + 2, plan.two_after(n - first));
      filter(wide, constants, scales, plan, tile);
      hand_over(wide, shared, scales, n);
    }
    first += plan.chunks;
  }
}

template <bool ALIGNED>
__device__ void projector(Shared& shared, const Plan& plan) {
  const unsigned end = plan.my_chunks();
  const bool fetches = warp_number() == THREADS / 32 - 1;
  if (fetches) fetch_project(shared, plan, 0, 0), fetch_project(shared, plan, 1, 1);
  for (unsigned number = blockIdx.x, n = 0; n < end; number += gridDim.x) {
    Sums sums = {};
    float unscale = 0.0f;
    const Tile next(plan, number + gridDim.x);
    for (int chunk = 0; chunk < plan.chunks; chunk++, n++) {
      unscale = project(sums, shared, n, YIELD && chunk + 2 < plan.chunks);
      if (fetches && n + 2 < end) fetch_project(shared, plan, n + 2, plan.two_after(chunk));
      if (unsigned(chunk - PRE_FROM) < PRE_PARTS && number + gridDim.x < plan.tiles) {
        prefetch_window(plan, next, chunk - PRE_FROM, PRE_PARTS);
      }
    }
#ifdef GATE
    if (n < end) sync_team(2, THREADS);
#endif
    finish<ALIGNED>(sums, unscale, plan, Tile(plan, number));
  }
}

template <bool ALIGNED>
__global__ void __launch_bounds__(THREADS, 1) kernel(Plan plan) {
  extern __shared__ __align__(128) Shared memory[];
  if (threadIdx.x == 0) memory->set_up();
  __syncthreads();
  if (warp_number() < EXPANDERS / 32) {
    shrink_registers<104>();
    expander<ALIGNED>(*memory, plan);
  } else {
    grow_registers<152>();
    projector<ALIGNED>(*memory, plan);
  }
}

}  // namespace course::relay

// Zero if this kernel cannot take these sizes, or this card.
size_t relay_scratch_bytes(int N, int C, int E, int L, int K) {
  try {
    return course::relay::lay_out(nullptr, {{}, {}, {}, {}, {}, {}, {}, {}, N, C, E, L, K}).bytes;
  } catch (const course::Refusal&) {
    return 0;
  }
}

void relay_block(const float* x, const float* pointwise, const float* pointwise_bias,
                 const float* depthwise, const float* depthwise_bias, const float* project,
                 const float* project_bias, float* out, void* scratch, size_t scratch_bytes, int N,
                 int C, int E, int L, int K, cudaStream_t stream) {
  using namespace course::relay;
  const Layer layer = {
      x, pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias, out, N, C, E,
      L, K};
  launch(is_aligned(layer) ? kernel<true> : kernel<false>, layer, scratch, scratch_bytes, stream);
}
