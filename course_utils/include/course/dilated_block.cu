// x + conv(gelu(layernorm(x))) on tensor cores, for any sizes, alone or as one layer of a tower.
#include <course/conv_pipeline.cuh>

namespace course::conv {

// Of the outputs that this warp holds. Two passes, both over registers.
__device__ inline Moments warp_moments(Sums& values, const Layer& layer, const RunsTile& tile) {
  float count = 0.0f, sum = 0.0f, m2 = 0.0f;
  for_each_sum(values, layer, tile, [&](float value, int, int, bool exists) {
    count += exists ? 1.0f : 0.0f;
    sum += exists ? value : 0.0f;
  });
  count = warp_sum(count);
  const float mean = warp_sum(sum) / fmaxf(count, 1.0f);
  for_each_sum(values, layer, tile, [&](float value, int, int, bool exists) {
    m2 += exists ? (value - mean) * (value - mean) : 0.0f;
  });
  return {count, mean, warp_sum(m2)};
}

template <bool MEASURE>
__device__ void finish_tile(Sums& sums, const Layer& layer, const Operands& o,
                            const RunsTile& tile) {
  finish(sums, layer, o, tile);
  if (!MEASURE) return;
  const Moments m = warp_moments(sums, layer, tile);
  if (threadIdx.x % 32 == 0) o.parts[blockIdx.x * WARPS + threadIdx.x / 32] = m;
}

// Inlined, this rare case would make the usual one spill.
__device__ __noinline__ void convolve_in_tf32(Layer layer, Operands o) {
  const RunsTile tile = my_tile<RunsTile>(layer);
  Sums sums = {};
  o.vectors = vectors_for<Tf32>(layer.C);
  __syncthreads();  // all have finished with the stages
  accumulate<Tf32, true>(sums, layer, o, tile);
  finish_tile<true>(sums, layer, o, tile);
}

// It multiplies in float16 before it knows the format, since waiting for that would cost 8%.
template <bool MEASURE, bool SKIP_SPARE>
__global__ void __launch_bounds__(THREADS, 2) convolve(Layer layer, Operands o) {
  const RunsTile tile = my_tile<RunsTile>(layer);
  const bool is_tf32 = *o.is_tf32;
  Sums sums = {};
  accumulate<ScaledF16, SKIP_SPARE>(sums, layer, o, tile);
  if (is_tf32) return convolve_in_tf32(layer, o);
  finish_tile<MEASURE>(sums, layer, o, tile);
}

}  // namespace course::conv

size_t dilated_scratch_bytes(int N, int C, int L, int K) {
  if (N == 0 || C == 0 || L == 0) return 0;
  return course::conv::lay_out<course::conv::F16OrTf32>(nullptr, N, C, L, K).bytes;
}

// out may be x. With `measure`, it leaves the moments of out in scratch and returns a number.
// Given that number as `measured`, and the same scratch, the next layer need not measure its x.
int dilated_block(const float* x, const float* norm_weight, const float* norm_bias,
                  const float* weight, const float* bias, float* out, void* scratch,
                  size_t scratch_bytes, int N, int C, int L, int K, int dilation, float eps,
                  cudaStream_t stream, int measured = 0, bool measure = false) {
  using namespace course::conv;
  if (N == 0 || C == 0 || L == 0) return 0;
  course::require(scratch_bytes >= dilated_scratch_bytes(N, C, L, K), "more scratch");
  // From L on, every tap but the middle one reads only padding.
  const Layer layer = {
      x, norm_weight, norm_bias, weight, bias, out, N, C, L, K, dilation < L ? dilation : L, eps};
  const Operands o = prepare<F16OrTf32>(layer, scratch, stream, measured);
  const auto kernel = measure ? convolve<true, false> : convolve<false, false>;
  launch<RunsTile>(K % TAPS ? convolve<true, true> : kernel, layer, o, stream);
  return measure ? blocks_for<RunsTile>(layer) / N * WARPS : 0;
}
