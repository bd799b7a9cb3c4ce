#include <course/lean_gelu.cuh>
#include <course/relay_launch.cuh>

using namespace course::relay;

#ifndef WITH_HINTS
#define WITH_HINTS false
#endif

__device__ float quartic_gelu(float v) {
  float result = v;
  float a = fabsf(v);
  float first = -__saturatef(0.045321 - 0.004082 * a);
  float p = ((first * a - 0.465574) * a - 1.149272) * a - 1.0;
  result = fmaxf(v, 0.0f) - a * course::exp2_or_zero(p);
  return result;
}

void launch_quartic(const float* x, const float* pointwise, const float* pointwise_bias,
                    const float* depthwise, const float* depthwise_bias, const float* project,
                    const float* project_bias, float* out, void* scratch, size_t bytes, int N,
                    int C, int E, int L, int K, cudaStream_t stream) {
  const Layer layer = {
      x, pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias, out, N, C, E,
      L, K};
  launch<quartic_gelu, WITH_HINTS>(layer, scratch, bytes, stream);
}

__global__ void gelu_kernel(float* v) { v[threadIdx.x] = quartic_gelu(v[threadIdx.x]); }
void gelu_in_place(float* v, int n, cudaStream_t stream) { gelu_kernel<<<1, n, 0, stream>>>(v); }
