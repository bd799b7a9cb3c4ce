// x + conv(gelu(layernorm(x))) on Hopper, for any sizes and types: fused passes, and the product.
#include <course/detail/passes/small_sample.cuh>
#include <course/detail/product/kernel.cuh>
#include <course/detail/range.cuh>

namespace course::product {

using passes::SmallSample;

// Of a sample's activations.
struct Scale {
  float factor = 1.0f;
  bool is_tf32 = false;  // then the factor is 1
};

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

  __device__ Range share_of_range() const {
    return IS_FLOAT32 ? Range::of_parts(ranges, range_count(), threadIdx.x, blockDim.x) : Range{};
  }

  // A whole block calls it, and leaves the result for the product too.
  __device__ Scale choose_scale(int sample, Range share, float reach) const {
    if (!IS_FLOAT32) return {};
    const Range range = share.of_block();
    const bool is_scaled = range.suits_float16(norm.C * norm.L);
    const float factor = is_scaled ? float16_scale(range.bound(reach)) : 1.0f;
    if (threadIdx.x == 0) product.sample_scales[sample] = factor;
    if (threadIdx.x == 0 && sample == 0) *product.is_scaled = is_scaled;
    return {factor, !is_scaled};
  }

  __device__ void store(int sample, int position, int channel, passes::Values values,
                        Scale scale) const {
    const Chunked to = product.activations(scale.is_tf32);
    if (scale.is_tf32) return to.store<Number>(sample, position, channel, values);
    to.store<Operand>(sample, position, channel,
                      values.each([&](float value, int) { return value * scale.factor; }));
  }

  // The whole grid calls it.
  __device__ void repack_in_tf32() const {
    for (int output = blockIdx.x; output < product.packed_outputs(); output += gridDim.x) {
      product.pack<float>(weight, output);
      if (threadIdx.x == 0) product.output_scales[output] = 1.0f;
    }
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
  const Range share = layer.share_of_range();
  layer.choose_scale(blockIdx.x, share, layer.norm.summarise(blockIdx.x));
}

__global__ void __launch_bounds__(passes::THREADS) activate(Layer layer) {
  const Product& p = layer.product;
  layer.norm.activate([&](int sample, int position, int channel, passes::Values values) {
    const Scale scale = {IS_FLOAT32 ? p.sample_scales[sample] : 1.0f, p.uses_tf32()};
    layer.store(sample, position, channel, values, scale);
  });
  if (p.uses_tf32()) layer.repack_in_tf32();
}

// For small samples, it takes the place of those two and of the survey's measuring.
__global__ void __launch_bounds__(SmallSample::MOST_THREADS) activate_small(Layer layer) {
  extern __shared__ Number activations[];
  let_next_kernel_start();
  const SmallSample small = {layer.norm, int(blockIdx.x), activations};
  const float reach = small.activate();  // x was whole before the survey let this kernel start
  if (IS_FLOAT32) wait_for_previous_kernel();
  const Scale scale = layer.choose_scale(blockIdx.x, layer.share_of_range(), reach);
  small.turn([&](auto... where_and_what) { layer.store(where_and_what..., scale); });
  if (scale.is_tf32) layer.repack_in_tf32();
  if (!IS_FLOAT32) wait_for_previous_kernel();  // the product waits only for this kernel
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
                     int L, int K, int dilation, int parts, float eps, bool is_small,
                     cudaStream_t stream) {
  using namespace course;
  using namespace course::product;
  Scratch memory(scratch);
  const passes::Norm norm(x, norm_weight, norm_bias, N, C, L, eps, memory);
  Layer layer(norm, K, dilation, parts, memory);
  layer.weight = (const Parameter*)weight;
  layer.product.bias = (const Parameter*)bias, layer.product.out = (Number*)out;
  auto pass = [&](auto kernel, int blocks) {
    launch<Layer>(kernel, blocks, passes::THREADS, 1, true, stream, layer);
  };
  if (is_small) {
    pass(survey, layer.range_count());
    launch(activate_small, N, SmallSample::threads(norm), 1, true, stream, layer,
           SmallSample::shared_bytes(norm), SmallSample::MOST_BYTES);
  } else {
    pass(survey, layer.range_count() + N * norm.slices());
    pass(summarise, N);
    pass(activate, norm.activating_blocks());
  }
  multiply<ToChannelsFirst<true>>(layer.product, stream);
}
