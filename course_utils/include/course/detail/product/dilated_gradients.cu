// The gradients of x + conv(gelu(layernorm(x))) on Hopper, for any sizes and types.
//
// In float32, the input's gradient is a product in TF32. The weight's is one in float16, since a
// scale for each channel commutes with its sum over the positions.
#include <course/detail/passes/norm_gradients.cuh>
#include <course/detail/product/kernel.cuh>
#include <course/detail/product/weight_gradient.cuh>
#include <course/detail/range.cuh>

namespace course::product {

struct Backward {
  passes::Norm norm;
  Product to_inputs;
  weights::Gradient to_weights;
  float* of_tiles;  // shares of the bias's gradient
  // In float32: the largest of each slice of each row of dout and then of the activations, which is
  // [N + 1, C, slices], and the scales of each channel of both.
  float *largest, *dout_scales, *activation_scales;
  const Parameter* weight;
  const Number* dout;
  Parameter *dweight, *dbias;

  Backward(const passes::Norm& norm, int K, int dilation, Scratch& scratch)
      : norm(norm),
        to_inputs{norm.N, norm.L, norm.C, norm.C, K, dilation},
        to_weights{norm.N,
                   norm.C,
                   K,
                   dilation,
                   {nullptr, norm.C, norm.L, 2},
                   {nullptr, norm.C, norm.L, 2}} {
    to_inputs.take_activations(scratch), to_inputs.take_weights(scratch);
    scratch.take(to_inputs.out, size_t(norm.N) * norm.C * norm.L);
    to_weights.inputs.take(scratch, norm.N), to_weights.lay_out(scratch);
    to_weights.outputs.rows = to_inputs.rows;
    if (IS_FLOAT32) to_weights.outputs.take(scratch, norm.N);
    scratch.take(of_tiles, size_t(bias_shares().rows) * norm.C);
    scratch.take(largest, row_slices());
    scratch.take(dout_scales, norm.C + passes::CHANNELS),
        scratch.take(activation_scales, norm.C + passes::CHANNELS);
  }

  static constexpr int ROW_SLICE = 32 * 16;  // what a warp takes

  __host__ __device__ int slices() const { return parts_of(norm.L, ROW_SLICE); }
  __host__ __device__ int row_slices() const {
    return IS_FLOAT32 ? (norm.N + 1) * norm.C * slices() : 0;
  }
  __host__ __device__ int searching_blocks() const {
    return parts_of(row_slices(), passes::THREADS / 32);
  }
  __host__ __device__ int scaling_blocks() const {
    return IS_FLOAT32 ? parts_of(norm.C, passes::CHANNELS) * passes::CHANNELS / 8 : 0;
  }
  __host__ __device__ passes::Shares bias_shares() const {
    return {of_tiles, norm.N * parts_of(norm.L, passes::POSITIONS), norm.C};
  }

  __device__ void find_largest(int number) const {
    if (number >= row_slices()) return;
    const int row = number / slices(), start = number % slices() * ROW_SLICE + threadIdx.x % 32,
              left = norm.L - start;
    auto in = [&](const auto* array, size_t row) {
      array += row * norm.L + start;
      float found = 0.0f;
#pragma unroll
      for (int i = 0; i < ROW_SLICE; i += 32)
        found = fmaxf(found, i < left ? fabsf(widen(array[i])) : 0.0f);
      return warp_max(found);
    };
    const int channel = row - norm.N * norm.C;
    const float found =
        channel < 0
            ? in(dout, row)
            : Range{in(norm.weight, channel), in(norm.bias, channel)}.bound(sqrtf(norm.C * norm.L));
    if (threadIdx.x % 32 == 0) largest[number] = found;
  }

  __device__ void choose_scales(int channel) const {
    auto scale_for = [&](int first, int samples) {
      float found = 0.0f;
#pragma unroll 4
      for (int i = threadIdx.x % 32; i < samples * slices() && channel < norm.C; i += 32) {
        found = fmaxf(
            found, largest[((first + i / slices()) * norm.C + channel) * slices() + i % slices()]);
      }
      return float16_scale(warp_max(found));
    };
    const float2 scales = {scale_for(0, norm.N), scale_for(norm.N, 1)};
    if (threadIdx.x % 32 == 0)
      dout_scales[channel] = scales.x, activation_scales[channel] = scales.y;
  }
};

__device__ inline passes::Values scaled(passes::Values values, const float* scales, int channel) {
  if (!IS_FLOAT32) return values;
  const auto own =
      Vector<float, 4>::load(reinterpret_cast<const Vector<float, 4>*>(scales + channel)).floats();
  return values.each([&](float value, int j) { return value * own.at[j % 4]; });
}

// Jobs that need nothing from each other share a launch. A block does one of them.
__global__ void __launch_bounds__(passes::THREADS, 5) survey(const __grid_constant__ Backward b) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int job = int(blockIdx.x) - b.to_inputs.packed_outputs();
  if (job < 0) return b.to_inputs.pack<Number, true>(b.weight, blockIdx.x);
  if (job < b.searching_blocks())
    return b.find_largest(job * (passes::THREADS / 32) + threadIdx.x / 32);
  b.norm.measure(job - b.searching_blocks());
}

__global__ void __launch_bounds__(passes::THREADS) summarise(const __grid_constant__ Backward b) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const int job = int(blockIdx.x) - b.norm.N;
  if (job >= 0) return b.choose_scales((job * passes::THREADS + threadIdx.x) / 32);
  b.norm.summarise(blockIdx.x);
}

__global__ void __launch_bounds__(passes::THREADS) activate(const __grid_constant__ Backward b) {
  b.norm.activate([&](int sample, int position, int channel, passes::Values values) {
    b.to_weights.inputs.store<Operand>(sample, position, channel,
                                       scaled(values, b.activation_scales, channel));
  });
}

__global__ void __launch_bounds__(passes::THREADS) turn(const __grid_constant__ Backward b) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  passes::turn(b.dout, b.norm.N, b.norm.C, b.norm.L, blockIdx.x, b.of_tiles,
               [&](int sample, int position, int channel, passes::Values values) {
                 b.to_weights.outputs.store<Operand>(sample, position, channel,
                                                     scaled(values, b.dout_scales, channel));
                 if (IS_FLOAT32)
                   b.to_inputs.activations().store<Number>(sample, position, channel, values);
               });
}

__global__ void __launch_bounds__(passes::THREADS)
    add_up_parameters(const __grid_constant__ Backward b) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int job = int(blockIdx.x) - b.bias_shares().blocks(), C = b.norm.C, K = b.to_weights.K;
  if (job < 0)
    return b.bias_shares().add_up(blockIdx.x, [&](int c, float sum) { narrow(b.dbias[c], sum); });
  b.to_weights.shares().add_up(job, [&](unsigned i, float sum) {
    const unsigned input = i % passes::padded(C), row = i / passes::padded(C), output = row / K;
    if (input >= C) return;
    if (IS_FLOAT32)
      sum = sum * undoing(b.activation_scales[input]) * undoing(b.dout_scales[output]);
    narrow(b.dweight[(output * C + input) * K + row % K], sum);
  });
}

}  // namespace course::product

size_t gradients_scratch_bytes(int N, int C, int L, int K) {
  course::Scratch memory(nullptr);
  const course::passes::Norm norm(nullptr, nullptr, nullptr, N, C, L, 0.0f, memory);
  course::product::Backward(norm, K, 1, memory);
  course::passes::Gradients(norm, memory);
  return memory.bytes;
}

// Without `of_weights`, it leaves dweight and dbias unwritten.
void dilated_gradients(const void* x, const void* norm_weight, const void* norm_bias,
                       const void* weight, const void* dout, void* dx, void* dnorm_weight,
                       void* dnorm_bias, void* dweight, void* dbias, void* scratch, int N, int C,
                       int L, int K, int dilation, float eps, bool of_weights,
                       cudaStream_t stream) {
  using namespace course;
  using namespace course::product;
  Scratch memory(scratch);
  const passes::Norm norm(x, norm_weight, norm_bias, N, C, L, eps, memory);
  Backward b(norm, K, dilation, memory);
  b.weight = (const Parameter*)weight, b.dout = (const Number*)dout;
  b.dweight = (Parameter*)dweight, b.dbias = (Parameter*)dbias;
  auto pass = [&](auto kernel, int blocks) {
    launch<Backward>(kernel, blocks, passes::THREADS, 1, true, stream, b);
  };
  pass(survey, b.to_inputs.packed_outputs() + b.searching_blocks() + N * norm.slices());
  pass(summarise, N + b.scaling_blocks());
  if (of_weights) pass(activate, norm.activating_blocks());
  pass(turn, N * passes::Tile::count(C, L));
  if (of_weights) {
    launch(weights::correlate, b.to_weights.tiles() * b.to_weights.splits, THREADS, 1, true, stream,
           b.to_weights, sizeof(weights::Stages));
    pass(add_up_parameters, b.bias_shares().blocks() + b.to_weights.shares().blocks());
  }
  multiply<ToChannelsFirst<false>>(b.to_inputs, stream);
  passes::find_gradients({norm, memory}, b.to_inputs.out, dout, dx, dnorm_weight, dnorm_bias,
                         stream);
}
