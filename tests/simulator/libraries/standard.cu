#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/numeric>
#include <cuda/std/span>
#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;

// Every launcher takes 1024 elements, and gives as many at most.
constexpr int kBlocks = 8, kThreads = 128;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// The first four reverse each run of 128.
template <bool IS_ASYNCHRONOUS>
__global__ void barrier_kernel(const float* x, float* out) {
  __shared__ __align__(16) float tile[kThreads];
  __shared__ Barrier barrier;
  const int t = threadIdx.x, first = blockIdx.x * kThreads;
  if (t == 0) init(&barrier, kThreads);
  __syncthreads();
  if (IS_ASYNCHRONOUS) {
    const cuda::aligned_size_t<16> bytes(sizeof tile);
    cuda::memcpy_async(cg::this_thread_block(), tile, x + first, bytes, barrier);
  } else {
    tile[t] = x[first + t];
  }
  barrier.wait(barrier.arrive());
  out[first + t] = tile[kThreads - 1 - t];
}
void by_barrier(const float* x, float* out) {
  barrier_kernel<false><<<kBlocks, kThreads>>>(x, out);
}
void by_copy(const float* x, float* out) { barrier_kernel<true><<<kBlocks, kThreads>>>(x, out); }

template <class Pipeline>
__device__ void run_stages(Pipeline& pipeline, const float* x, float* out, bool is_of_thread) {
  __shared__ float tiles[2][kThreads];
  const int t = threadIdx.x;
  for (int used = 0, fetched = 0; used < kBlocks; used++) {
    for (; fetched < kBlocks && fetched < used + 2; fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(&tiles[fetched % 2][t], &x[fetched * kThreads + t], sizeof *x, pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    if (is_of_thread) __syncthreads();  // the others' copies have landed too
    out[used * kThreads + t] = tiles[used % 2][kThreads - 1 - t];
    if (is_of_thread) __syncthreads();  // before the tile is filled again
    pipeline.consumer_release();
  }
}
__global__ void thread_pipeline_kernel(const float* x, float* out) {
  auto pipeline = cuda::make_pipeline();
  run_stages(pipeline, x, out, true);
}
__global__ void block_pipeline_kernel(const float* x, float* out) {
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state);
  run_stages(pipeline, x, out, false);
}
void by_thread_pipeline(const float* x, float* out) {
  thread_pipeline_kernel<<<1, kThreads>>>(x, out);
}
void by_block_pipeline(const float* x, float* out) {
  block_pipeline_kernel<<<1, kThreads>>>(x, out);
}

// The last block to finish finds the greatest of the blocks' maxima.
__device__ cuda::atomic<int, cuda::thread_scope_device> finished;
__device__ float maxima[kBlocks];
__global__ void atomic_kernel(const float* x, float* out) {
  __shared__ float greatest;
  if (threadIdx.x == 0) greatest = -cuda::std::numeric_limits<float>::infinity();
  __syncthreads();
  cuda::atomic_ref<float, cuda::thread_scope_block>(greatest).fetch_max(
      x[blockIdx.x * kThreads + threadIdx.x]);
  __syncthreads();
  if (threadIdx.x) return;
  maxima[blockIdx.x] = greatest;
  if (finished.fetch_add(1, cuda::memory_order_acq_rel) % kBlocks != kBlocks - 1) return;
  *out = maxima[0];
  for (float maximum : maxima) *out = fmaxf(*out, maximum);
}
void maximum(const float* x, float* out) { atomic_kernel<<<kBlocks, kThreads>>>(x, out); }

// The real part of the product of each four complex numbers.
__global__ void complex_kernel(cuda::std::span<const float> x, float* out) {
  using Complex = cuda::std::complex<float>;
  const auto mine = x.subspan(8 * threadIdx.x, 8);
  cuda::std::array<Complex, 4> numbers;
  for (int i = 0; i < 4; i++) numbers[i] = {mine[2 * i], mine[2 * i + 1]};
  const cuda::std::multiplies<Complex> times;
  out[threadIdx.x] =
      cuda::std::accumulate(numbers.begin(), numbers.end(), Complex(1), times).real();
}
void complex_products(const float* x, float* out) {
  complex_kernel<<<1, kThreads>>>({x, 1024}, out);
}

template <class T>
__global__ void rounding_kernel(const float* x, float* out) {
  out[threadIdx.x] = float(T(x[threadIdx.x]));
}
void to_e4m3(const float* x, float* out) { rounding_kernel<__nv_fp8_e4m3><<<1, 1024>>>(x, out); }
void to_e5m2(const float* x, float* out) { rounding_kernel<__nv_fp8_e5m2><<<1, 1024>>>(x, out); }

// |x| + x x, rounded once after x is.
template <class Pair>
__global__ void pair_kernel(const float* x, float* out) {
  const Pair pair(x[2 * threadIdx.x], x[2 * threadIdx.x + 1]);
  const Pair result = __hfma2(pair, pair, __habs2(pair));
  out[2 * threadIdx.x] = result.x;
  out[2 * threadIdx.x + 1] = result.y;
}
void in_half(const float* x, float* out) { pair_kernel<half2><<<1, 512>>>(x, out); }
void in_bfloat16(const float* x, float* out) { pair_kernel<nv_bfloat162><<<1, 512>>>(x, out); }
