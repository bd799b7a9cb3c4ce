// One dilated block or a whole tower in a single kernel, on Hopper.
#include <course/resident_launch.cuh>

namespace course::resident {

__global__ void __launch_bounds__(THREADS, 1) kernel(Tower tower) {
  extern __shared__ __align__(128) Shared memory[];
  Shared& shared = memory[0];
  if (threadIdx.x == 0) shared.set_up();
  __syncthreads();

  const int rounds = tower.rounds(), helper = warp_number() - WORKERS / 32;
  if (helper < 0) {  // the workers
    grow_registers<224>();
    Share next;
    begin(next, tower);
    for (int round = 0; round < rounds; round++) {
      if (round % tower.layers == 0) change_sample(shared, next, tower, round);
      activate(shared, tower, round);
      convolve(shared, next, tower, round);
    }
    store(shared, tower, tower.sample_of(rounds - 1));
  } else {
    shrink_registers<56>();
    if (helper == 0) {  // the signalling warp
      for (int round = 0; round < rounds; round++) {
        exchange_moments(shared, tower, round);
        signal_quarters(shared, tower, round);
      }
    } else if (helper == 1 && one_lane()) {  // the polling thread
      for (int round = 0; round < rounds; round++) poll_quarters(shared, tower, round);
    } else if (helper == 2 && one_lane()) {  // the loaders
      for (int round = 0; round < rounds; round++) fetch_weights(shared, tower, round);
    } else if (helper == 3 && one_lane()) {
      for (int round = 0; round < rounds; round++) fetch_activations(shared, tower, round);
    }
  }
}

}  // namespace course::resident

// Zero if this kernel cannot take these sizes, or this card.
size_t resident_scratch_bytes(int N, int C, int L, int K, int layers) {
  try {
    return course::resident::lay_out(nullptr, N, C, L, K, layers).bytes;
  } catch (const course::Refusal&) {
    return 0;
  }
}

// Call it for each layer in order, with the same x, out and scratch. The last call does the work.
void resident_layer(const float* x, const float* norm_weight, const float* norm_bias,
                    const float* weight, const float* bias, float* out, void* scratch,
                    size_t scratch_bytes, int N, int C, int L, int K, int dilation, float eps,
                    cudaStream_t stream, int number = 0, int layers = 1) {
  using namespace course::resident;
  const Tower tower = lay_out(scratch, N, C, L, K, layers);
  course::require(scratch_bytes >= tower.bytes, "more scratch");
  add_layer(kernel, tower, {norm_weight, norm_bias, weight, bias, number, dilation, eps}, x, out,
            stream);
}
