// The gradients of x + conv(gelu(layernorm(x))) on Hopper, for any sizes and types.
//
// In float32, the input's gradient is a product in TF32, and the weight's one in scaled float16
// or split bfloat16.
#include <course/detail/passes/norm_gradients.cuh>
#include <course/detail/passes/turn.cuh>
#include <course/detail/product/channel_scales.cuh>
#include <course/detail/product/kernel.cuh>
#include <course/detail/product/weight_gradient.cuh>

namespace course::product {

struct Backward {
  passes::Norm norm;
  Product to_inputs;
  weights::Gradient to_weights;
  ChannelScales scales;
  float* of_tiles;  // shares of the bias's gradient
  const Parameter* weight;
  const Number* dout;
  Parameter *dweight, *dbias;

  Backward(const passes::Norm& norm, int K, int dilation, int parts, Scratch& scratch)
      : norm(norm),
        to_inputs{Batch::convolved(norm.N, norm.L, K, dilation), norm.C, norm.C, K, dilation},
        to_weights(to_inputs.batch, norm.C, K, dilation, scratch),
        scales(norm, to_inputs.batch.reach, scratch) {
    to_inputs.take_activations(scratch), to_inputs.take_weights(scratch);
    to_inputs.split.take(to_inputs.tiles(), parts, scratch);
    to_weights.inputs.values.take(scratch);
    to_weights.has_remainders = scales.is_split;
    if (IS_FLOAT32) {
      to_weights.outputs.values.take(scratch);
      to_weights.inputs.remainders.take(scratch);
      to_weights.outputs.remainders.take(scratch);
      to_inputs.out = (Number*)to_weights.inputs.remainders.rows;  // once both have been used
    } else {
      to_weights.outputs.values.rows = to_inputs.rows;  // one copy of dout serves both
      scratch.take(to_inputs.out, size_t(norm.N) * norm.C * norm.L);
    }
    scratch.take(of_tiles, size_t(bias_shares().rows) * norm.C);
  }

  __host__ __device__ passes::Shares bias_shares() const {
    return {of_tiles, passes::tiles_along(norm.N, norm.L), norm.C};
  }
};

// Jobs that need nothing from each other share a launch. A block does one of them.
__global__ void __launch_bounds__(passes::THREADS, passes::MEASURING_BLOCKS)
    survey(const __grid_constant__ Backward b) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (blockIdx.x == 0) b.to_inputs.split.clear();
  const int job = int(blockIdx.x) - b.to_inputs.packed_outputs();
  if (job < 0) return b.to_inputs.pack<Number, true>(b.weight, blockIdx.x);
  if (job < b.scales.searching_blocks()) return b.scales.search(job, b.norm, b.dout);
  b.norm.measure(job - b.scales.searching_blocks());
}

__global__ void __launch_bounds__(passes::THREADS) summarise(const __grid_constant__ Backward b) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const int job = int(blockIdx.x) - b.norm.N;
  if (job >= 0) return b.scales.choose(job);
  const float reach = b.norm.summarise(blockIdx.x);
  if (IS_FLOAT32 && threadIdx.x == 0) b.scales.allow_for(reach);
}

__global__ void __launch_bounds__(passes::THREADS) activate(const __grid_constant__ Backward b) {
  b.norm.activate([&](int sample, int position, int channel, passes::Values values) {
    b.to_weights.inputs.store(sample, position, channel, values, b.scales.of_activations,
                              b.to_weights.uses_remainders());
  });
}

__global__ void __launch_bounds__(passes::THREADS) turn(const __grid_constant__ Backward b) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const bool is_split = b.to_weights.uses_remainders();
  auto store = [&](int sample, int position, int channel, passes::Values values) {
    b.to_weights.outputs.store(sample, position, channel, values, b.scales.of_dout, is_split);
    if (IS_FLOAT32) b.to_inputs.activations().store<Number>(sample, position, channel, values);
  };
  passes::turn(b.dout, b.norm.N, b.norm.C, b.norm.L, blockIdx.x, b.of_tiles, store);
}

__global__ void __launch_bounds__(passes::THREADS)
    add_up_parameters(const __grid_constant__ Backward b) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int job = int(blockIdx.x) - b.bias_shares().blocks(), C = b.norm.C, K = b.to_weights.K;
  if (job < 0) {
    return b.bias_shares().add_up(blockIdx.x, [&](int c, float sum) { narrow(b.dbias[c], sum); });
  }
  b.to_weights.shares().add_up(job, [&](unsigned i, float sum) {
    const unsigned groups = passes::padded(C) / 8, group = i / 8 / K, output = group / groups;
    const unsigned input = group % groups * 8 + i % 8;
    if (input >= C) return;
    if (IS_FLOAT32 && !b.to_weights.uses_remainders()) {
      sum = sum * undoing(b.scales.of_activations[input]) * undoing(b.scales.of_dout[output]);
    }
    const int tap = i / 8 % K;
    if (JOINED && b.to_weights.reads_only_padding(tap)) sum = 0.0f;  // it has read other samples
    narrow(b.dweight[(output * C + input) * K + tap], sum);
  });
}

}  // namespace course::product

size_t gradients_scratch_bytes(int N, int C, int L, int K, int dilation, int parts) {
  course::Scratch memory(nullptr);
  const course::passes::Norm norm(nullptr, nullptr, nullptr, N, C, L, 0.0f, memory);
  course::product::Backward(norm, K, dilation, parts, memory);
  course::passes::Gradients(norm, memory);
  return memory.bytes;
}

// Without `of_weights`, it leaves dweight and dbias unwritten.
void dilated_gradients(const void* x, const void* norm_weight, const void* norm_bias,
                       const void* weight, const void* dout, void* dx, void* dnorm_weight,
                       void* dnorm_bias, void* dweight, void* dbias, void* scratch, int N, int C,
                       int L, int K, int dilation, int parts, float eps, bool of_weights,
                       cudaStream_t stream) {
  using namespace course;
  using namespace course::product;
  Scratch memory(scratch);
  const passes::Norm norm(x, norm_weight, norm_bias, N, C, L, eps, memory);
  Backward b(norm, K, dilation, parts, memory);
  b.weight = (const Parameter*)weight, b.dout = (const Number*)dout;
  b.dweight = (Parameter*)dweight, b.dbias = (Parameter*)dbias;
  auto pass = [&](auto kernel, int blocks) {
    launch<Backward>(kernel, blocks, passes::THREADS, 1, true, stream, b);
  };
  pass(survey, b.to_inputs.packed_outputs() + b.scales.searching_blocks() + N * norm.slices());
  pass(summarise, N + b.scales.choosing_blocks());
  if (of_weights) pass(activate, norm.activating_blocks());
  pass(turn, passes::tiles_of(N, C, L));
  if (of_weights) {
    launch(weights::correlate, b.to_weights.tiles() * b.to_weights.splits, THREADS, 1, true, stream,
           b.to_weights, sizeof(weights::Stages));
    pass(add_up_parameters, b.bias_shares().blocks() + b.to_weights.shares().blocks());
  }
  multiply<ToChannelsFirst<false>>(b.to_inputs, stream);
  passes::find_gradients({norm, memory}, b.to_inputs.out, dout, dx, dnorm_weight, dnorm_bias,
                         stream);
}
