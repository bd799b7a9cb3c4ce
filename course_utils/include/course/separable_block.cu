// x + project_back(gelu(depthwise(pointwise(x)))) for any sizes. The hidden channels stay on chip.
#include <course/separable_float32.cuh>
#include <course/separable_tensor.cuh>

namespace course::separable::float32 {

__global__ void __launch_bounds__(THREADS, 3) kernel(Layer layer, Weights weights) {
  extern __shared__ __align__(16) Row rows[];
  Row *window = rows, *hidden = rows + SLAB;
  const Tile tile(layer);
  load_window(window, layer, tile);

  Sums sums = {};
  for (int chunk = 0; chunk < weights.chunks; chunk++) {
    __syncthreads();  // the window is there, and all have finished with the chunk before
    expand(hidden, window, chunk, layer, weights, tile);
    __syncthreads();  // the chunk is expanded
    filter(hidden, chunk, layer);
    __syncthreads();  // and filtered
    project_back(sums, hidden, chunk, layer, weights, tile);
  }
  finish(sums, window, layer, tile);
}

}  // namespace course::separable::float32

// Enough for either precision, on any card.
size_t separable_scratch_bytes(int C, int E, int K) {
  using namespace course::separable;
  const size_t packed = tensor::lay_out(nullptr, C, E, K).bytes;
  const size_t transposed = float32::lay_out(nullptr, C, E, K).bytes;
  return packed > transposed ? packed : transposed;
}

// It meets the tf32 class, or with `true_float32` the fp32 class.
void separable_block(const float* x, const float* pointwise, const float* pointwise_bias,
                     const float* depthwise, const float* depthwise_bias, const float* project,
                     const float* project_bias, float* out, void* scratch, size_t scratch_bytes,
                     int N, int C, int E, int L, int K, cudaStream_t stream,
                     bool true_float32 = false) {
  using namespace course::separable;
  using tensor::Balanced;
  course::require(scratch_bytes >= separable_scratch_bytes(C, E, K), "more scratch");
  if (N == 0 || L == 0) return;
  course::require(out != x, "an output apart from x, whose halos other blocks still read");
  const Layer layer = {
      x, pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias, out, N, C, E,
      L, K};
  if (true_float32 || tensor::window_bytes(C) > tensor::room_for_window()) {
    float32::launch(float32::kernel, layer, scratch, stream);
  } else {
    const auto kernel = K == 9 ? tensor::kernel<Balanced, 9> : tensor::kernel<Balanced, 0>;
    tensor::launch<Balanced>(kernel, layer, scratch, stream);
  }
}
