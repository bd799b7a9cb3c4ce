// How the workers of the resident kernel write gelu(layernorm(x)) of their tile, where every block
// of the sample can fetch it.
#pragma once

#include <course/detail/resident/layout.cuh>
#include <course/lean_gelu.cuh>

namespace course::resident {

// A worker's eight channels of one k-step.
struct Inputs {
  float4 norm[4];
  float x[8];
};

struct Activator {
  Shared& shared;
  const NormParameters* norms;
  float mean, rstd, scale;
  int pitch;
  Packet* to;  // this worker's place in the next k-step

  __device__ Activator(Shared& shared, const Tower& tower, int round)
      : shared(shared),
        norms(tower.norms + tower.first_norm(round % tower.layers)),
        mean(shared.round.mean),
        rstd(shared.round.rstd),
        scale(shared.round.scale),
        pitch(opaque(tower.row_pitch()) << shared.round.is_tf32),
        to(tower.group_activations() + (threadIdx.x / POSITIONS * pitch +
                                        tower.my_tile() * POSITIONS + threadIdx.x % POSITIONS)) {}

  __device__ void read_x(Inputs& in, int k_step) const {
#pragma unroll
    for (int c = 0; c < 8; c++)
      in.x[c] = shared.x[16 * k_step + threadIdx.x / POSITIONS * 8 + c][threadIdx.x % POSITIONS];
  }

  // The early k-steps' parameters come through the ring.
  __device__ void take_norm(Inputs& in, Stages::Item& n) const {
    Barrier* used[2];
#pragma unroll
    for (int i = 0; i < 2; i++, n.advance()) {
      const Stage& stage = shared.stages.wait_until_full(n);
      in.norm[2 * i] = stage.norm[0][threadIdx.x], in.norm[2 * i + 1] = stage.norm[1][threadIdx.x];
      used[i] = &shared.stages.empty_of(n);
    }
    __syncwarp();
    if (threadIdx.x % 32 < 2) arrive(*(threadIdx.x % 32 ? used[1] : used[0]));
  }

  __device__ void load_norm(Inputs& in, int k_step) const {
#pragma unroll
    for (int i = 0; i < 4; i++) in.norm[i] = __ldcg(&norms[k_step].pairs[i][threadIdx.x]);
  }

  // Operand is __half, or float for TF32.
  template <class Operand>
  __device__ void write(const Inputs& in, int k_step) {
    constexpr bool IN_TF32 = sizeof(Operand) == 4;
    float v[8];
#pragma unroll
    for (int c = 0; c < 8; c++) {
      const float4 norm = in.norm[c / 2];
      v[c] = lean_gelu((in.x[c] - mean) * rstd * (c % 2 ? norm.y : norm.x) +
                       (c % 2 ? norm.w : norm.z)) *
             scale;
    }
    auto word = [&](int i) {
      return IN_TF32 ? to_tf32(v[i]) : to_f16_pair(v[2 * i % 8], v[2 * i % 8 + 1]);
    };
    to[0] = {{word(0), word(1), word(2), word(3)}};
    if (IN_TF32) to[pitch / 2] = {{word(4), word(5), word(6), word(7)}};
    to += 2 * pitch;
    if (k_step % K_STEPS_PER_QUARTER == K_STEPS_PER_QUARTER - 1)
      arrive_as_warp(shared.activated[k_step / K_STEPS_PER_QUARTER]);
  }

  // Each k-step is read from shared memory while the one before is worked on.
  template <class Operand>
  __device__ void write_early(int k_steps) {
    Stages::Item n = __shfl_sync(ALL_LANES, shared.round.first_stage, 0) - 2 * k_steps;
    Inputs next;
    take_norm(next, n), read_x(next, 0);
#pragma unroll
    for (int k_step = 0; k_step < EARLY_K_STEPS; k_step++) {
      if (k_step == K_STEPS_PER_QUARTER && k_steps == k_step) break;
      const Inputs in = next;
      if ((k_step + 1) % K_STEPS_PER_QUARTER > 0 || k_step + 1 < k_steps)
        take_norm(next, n), read_x(next, k_step + 1);
      write<Operand>(in, k_step);
    }
  }
};

}  // namespace course::resident
