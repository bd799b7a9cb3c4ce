// The relay's two roles, and the kernel that assigns them. From lesson 16.
#pragma once

#include <course/relay_expand.cuh>
#include <course/relay_project.cuh>

namespace course::relay {

// HINTS tells L2 what is to come. ALIGNED needs every row of x and out to start on 16 bytes.
template <float activation(float), bool HINTS, bool ALIGNED>
__device__ void expander(Shared& shared, const Plan& plan) {
  const unsigned me = warp_number() / 4, end = plan.my_chunks();  // me: which of the two
  const bool fetches = warp_number() % 4 == me;  // one warp is also its expander's producer
  if (fetches) fetch_pointwise(shared, plan, me, me);
  if (warp_number() == 0) find_bound(shared, plan);  // on the hidden values, as in lesson 13
  Scales scales;
  int chunk = me;
  for (unsigned number = blockIdx.x, first = 0; first < end; number += gridDim.x) {
    const Tile tile(plan, number);
    wait_for_previous_chunk(shared, first);  // nothing reads the old window any more
    load_window<ALIGNED, HINTS>(shared, scales, plan, tile);
    for (unsigned n = first + me; n < first + plan.chunks; n += 2) {
      const Constants constants(plan, chunk);
      Wide wide = {};
      wait_for_previous_chunk(shared, n);  // the other expander's product has ended
      expand(wide, shared, plan, n);
      const bool is_last = n + 2 >= first + plan.chunks;
      if (!is_last) chunk = plan.after(chunk, 2);
      if (fetches && n + 2 < end) fetch_pointwise(shared, plan, n + 2, is_last ? KEPT : chunk);
      filter<activation>(wide, constants, scales, plan, tile);
      hand_over(wide, shared, scales, n);
    }
    first += plan.chunks;
  }
}

template <bool HINTS, bool ALIGNED>
__device__ void projector(Shared& shared, const Plan& plan) {
  const unsigned end = plan.my_chunks();
  const bool fetches = warp_number() == THREADS / 32 - 1;
  if (fetches) fetch_project(shared, plan, 0, 0), fetch_project(shared, plan, 1, 1);
  int newest = 1;
  for (unsigned number = blockIdx.x, n = 0; n < end; number += gridDim.x) {
    Sums sums = {};
    float unscale = 0.0f;
    for (int done = 0; done < plan.chunks; done++, n++) {
      unscale = project(sums, shared, n);
      const bool is_last = done + 2 >= plan.chunks;
      if (!is_last) newest = plan.after(newest, 1);
      if (fetches && n + 2 < end) fetch_project(shared, plan, n + 2, is_last ? KEPT : newest);
      if (HINTS) prefetch_window(plan, number + gridDim.x, done);
    }
    finish<ALIGNED>(sums, unscale, plan, Tile(plan, number));
  }
}

template <float activation(float), bool HINTS, bool ALIGNED>
__global__ void __launch_bounds__(THREADS, 1) kernel(Plan plan) {
  extern __shared__ __align__(128) Shared memory[];
  if (threadIdx.x == 0) memory->set_up();
  __syncthreads();
  wait_for_previous_kernel();
  if (warp_number() < EXPANDERS / 32) {
    shrink_registers<104>();
    expander<activation, HINTS, ALIGNED>(*memory, plan);
  } else {
    grow_registers<152>();
    projector<HINTS, ALIGNED>(*memory, plan);
  }
}

}  // namespace course::relay
