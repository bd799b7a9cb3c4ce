// The separable block on Hopper, in the tf32 class.
#include <course/lean_gelu.cuh>
#include <course/relay_launch.cuh>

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
  launch<course::lean_gelu, true>(layer, scratch, scratch_bytes, stream);
}
