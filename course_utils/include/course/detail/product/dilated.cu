// x + conv(gelu(layernorm(x))) on Hopper, for any sizes and types: three passes, and the product.
#include <course/detail/passes/norm.cuh>
#include <course/detail/product/kernel.cuh>
#include <course/detail/range.cuh>

namespace course::product {

struct Layer {
  passes::Norm norm;
  const Parameter* weight;
  Product product;
  Range* ranges;  // in float32: each output's, then each slice's of the norm's parameters

  Layer(const passes::Norm& norm, int K, int dilation, int parts, Scratch& scratch)
      : norm(norm),
        product{Batch::convolved(norm.N, norm.L, K, dilation), norm.C, norm.C, K, dilation} {
    product.residual = norm.x;
    product.take_activations(scratch), product.take_weights(scratch);
    product.split.take(product.tiles(), parts, scratch);
    scratch.take(ranges, range_count());
    scratch.take(product.output_scales, product.packed_outputs());
    scratch.take(product.sample_scales, norm.N);
    scratch.take(product.is_scaled, 1);
  }

  __host__ __device__ int range_count() const {
    return product.packed_outputs() + (IS_FLOAT32 ? norm.slices() : 0);
  }
};

// Jobs that need nothing from each other share this launch. A block does one of them.
__global__ void __launch_bounds__(passes::THREADS, passes::MEASURING_BLOCKS) survey(Layer layer) {
  const passes::Norm& norm = layer.norm;
  const Product& p = layer.product;
  const int job = blockIdx.x;
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (job == 0) p.split.clear();
  if (job >= layer.range_count()) return norm.measure(job - layer.range_count());
  if (!IS_FLOAT32) return p.pack<Operand>(layer.weight, job);

  auto range_in = [](const void* weights, const void* biases, int count) {
    return range_of<passes::THREADS>((const float*)weights, (const float*)biases, count);
  };
  Range range;
  if (job < p.packed_outputs()) {
    const int count = job < norm.C ? norm.C * p.K : 0;
    range = range_in(layer.weight + size_t(job) * count, nullptr, count);
    p.pack<Operand>(layer.weight, job, float16_scale(range.weight));
    if (threadIdx.x == 0) p.output_scales[job] = float16_scale(range.weight);
    range = range.as_weights();
  } else {
    const int start = (job - p.packed_outputs()) * SLICE;
    range = range_in(norm.weight + start, norm.bias + start, min(SLICE, norm.C * norm.L - start));
  }
  if (threadIdx.x == 0) layer.ranges[job] = range;
}

__global__ void __launch_bounds__(passes::THREADS) summarise(Layer layer) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  Range range;
  if (IS_FLOAT32) {
    range = Range::of_parts(layer.ranges, layer.range_count(), threadIdx.x, passes::THREADS);
  }
  const float reach = layer.norm.summarise(blockIdx.x);
  if (!IS_FLOAT32) return;
  range = range.of_block();
  if (threadIdx.x > 0) return;
  const bool is_scaled = range.suits_float16(layer.norm.C * layer.norm.L);
  layer.product.sample_scales[blockIdx.x] = is_scaled ? float16_scale(range.bound(reach)) : 1.0f;
  if (blockIdx.x == 0) *layer.product.is_scaled = is_scaled;
}

__global__ void __launch_bounds__(passes::THREADS) activate(Layer layer) {
  const Product& p = layer.product;
  layer.norm.activate([&](int sample, int position, int channel, passes::Values values) {
    if (p.uses_tf32()) return p.activations(true).store<Number>(sample, position, channel, values);
    const float scale = IS_FLOAT32 ? p.sample_scales[sample] : 1.0f;
    p.activations(false).store<Operand>(
        sample, position, channel, values.each([&](float value, int) { return value * scale; }));
  });
  if (!p.uses_tf32()) return;
  for (int output = blockIdx.x; output < p.packed_outputs(); output += gridDim.x) {
    p.pack<float>(layer.weight, output);
    if (threadIdx.x == 0) p.output_scales[output] = 1.0f;
  }
}

}  // namespace course::product

size_t dilated_scratch_bytes(int N, int C, int L, int K, int dilation, int parts) {
  course::Scratch memory(nullptr);
  course::product::Layer({nullptr, nullptr, nullptr, N, C, L, 0.0f, memory}, K, dilation, parts,
                         memory);
  return memory.bytes;
}

void dilated_product(const void* x, const void* norm_weight, const void* norm_bias,
                     const void* weight, const void* bias, void* out, void* scratch, int N, int C,
                     int L, int K, int dilation, int parts, float eps, cudaStream_t stream) {
  using namespace course;
  using namespace course::product;
  Scratch memory(scratch);
  const passes::Norm norm(x, norm_weight, norm_bias, N, C, L, eps, memory);
  Layer layer(norm, K, dilation, parts, memory);
  layer.weight = (const Parameter*)weight;
  layer.product.bias = (const Parameter*)bias, layer.product.out = (Number*)out;
  launch(survey, layer.range_count() + N * norm.slices(), passes::THREADS, 1, true, stream, layer);
  launch(summarise, N, passes::THREADS, 1, true, stream, layer);
  launch(activate, norm.activating_blocks(), passes::THREADS, 1, true, stream, layer);
  multiply<ToChannelsFirst<true>>(layer.product, stream);
}
