// GELU(LayerNorm(x)) for the library's convolution, and its gradients.
#include <course/detail/passes/norm_gradients.cuh>

namespace course::passes {

struct Activation {
  Norm norm;
  Number* y;
};

__global__ void __launch_bounds__(THREADS, MEASURING_BLOCKS) measure(Norm norm) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  norm.measure(blockIdx.x);
}

__global__ void __launch_bounds__(THREADS) summarise(Norm norm) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  norm.summarise(blockIdx.x);
}

__global__ void __launch_bounds__(THREADS) activate(Activation a) {
  a.norm.activate([&](auto... where_and_what) {
    ChannelsLast::store(a.y, a.norm.C, a.norm.L, where_and_what...);
  });
}

}  // namespace course::passes

size_t norm_scratch_bytes(int N, int C, int L, bool with_gradients) {
  using namespace course::passes;
  course::Scratch memory(nullptr);
  const Norm norm(nullptr, nullptr, nullptr, N, C, L, 0.0f, memory);
  if (with_gradients) Gradients(norm, memory);
  return memory.bytes;
}

void norm_gelu(const void* x, const void* weight, const void* bias, void* scratch, void* y, int N,
               int C, int L, float eps, cudaStream_t stream) {
  using namespace course::passes;
  course::Scratch memory(scratch);
  const Norm norm(x, weight, bias, N, C, L, eps, memory);
  course::launch(measure, N * norm.slices(), THREADS, 1, true, stream, norm);
  course::launch(summarise, N, THREADS, 1, true, stream, norm);
  course::launch(activate, norm.activating_blocks(), THREADS, 1, true, stream,
                 Activation{norm, (Number*)y});
}

// It needs scratch as norm_gelu left it. dx includes `residual`, the gradient that bypassed the
// norm.
void norm_gelu_gradients(const void* x, const void* weight, const void* bias, void* scratch,
                         const void* dy, const void* residual, void* dx, void* dweight, void* dbias,
                         int N, int C, int L, cudaStream_t stream) {
  using namespace course::passes;
  course::Scratch memory(scratch);
  const Norm norm(x, weight, bias, N, C, L, 0.0f, memory);
  find_gradients({norm, memory}, dy, residual, dx, dweight, dbias, stream);
}
