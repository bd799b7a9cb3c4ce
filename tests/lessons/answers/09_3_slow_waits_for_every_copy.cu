#include <course/conv_pipeline.cuh>

#ifndef FORMAT
#define FORMAT Tf32
#endif
#ifndef PENDING
#define PENDING 1
#endif

using namespace course::conv;

__global__ void __launch_bounds__(THREADS, 2) pipeline_kernel(Layer layer, Operands operands) {
  extern __shared__ Stage stages[];  // STAGES is 3
  const Tile tile = my_tile<Tile>(layer);
  const int turns = operands.turns();
  auto fetch = [&](int turn) {
    if (turn < turns) start_filling(stages[turn % STAGES], turn, layer, operands, tile);
    course::commit_copies();  // an empty group too, so that the counting stays the same to the end
  };

  Sums sums = {};  // float[4][8][4], as before
  fetch(0);
  fetch(1);
  for (int turn = 0; turn < turns; turn++) {
    course::wait_for_copies<PENDING>();
    __syncthreads();
    fetch(turn + 2);
    course::wait_for_copies<0>();
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
      multiply<FORMAT>(sums, load_fragments(stages[turn % STAGES], tap, tile.shift));
    }
  }
  finish(sums, layer, operands, tile);
}

void in_pipeline(const float* x, const float* norm_weight, const float* norm_bias,
                 const float* weight, const float* bias, float* out, void* scratch, int N, int C,
                 int L, int K, int dilation, float eps, cudaStream_t stream) {
  course::require(dilation <= 32, "a dilation of at most 32");
  const Layer layer = {x, norm_weight, norm_bias, weight, bias, out, N, C, L, K, dilation, eps};
  launch<Tile>(pipeline_kernel, layer, prepare<FORMAT>(layer, scratch, stream), stream);
}
