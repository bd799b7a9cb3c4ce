// One classic extension for all of test_devices.py, since each takes long to build.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

#include <ATen/cuda/Atomic.cuh>

using torch::Tensor;
using namespace torch::indexing;

__global__ void twice_kernel(const float* x, float* out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = 2 * x[threadIdx.x];
}

__global__ void sum_kernel(const float* x, float* total) { gpuAtomicAdd(total, x[threadIdx.x]); }

__global__ void absent_lane_kernel(float* x) {
  x[threadIdx.x] = __shfl_down_sync(0xf, x[threadIdx.x], 16);
}

Tensor twice_into(Tensor x, Tensor out) {
  twice_kernel<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>(),
                                                               out.data_ptr<float>(), x.numel());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

Tensor twice(Tensor x) { return twice_into(x, torch::empty_like(x)); }

bool is_cuda(Tensor x) { return x.is_cuda(); }

// Names that only look like PyTorch's.
struct Timings {
  int cpu() const { return 1; }
  int cuda() const { return 2; }
};

Tensor ask(Tensor x) {
  TORCH_CHECK(x.is_cuda() && !x.is_cpu() && x.type().is_cuda() && x.get_device() == 0);
  TORCH_CHECK(x.device() == torch::Device("cuda:0") && x.options().device().is_cuda());
  TORCH_CHECK(x.cpu().is_cpu() && x.cpu().cuda().is_cuda() && x.cuda().is_same(x));
  TORCH_CHECK(torch::ones({2}).is_cpu() && torch::ones({2}, torch::kCUDA).device() == x.device());
  TORCH_CHECK((x + 1).is_cuda() && x[0].is_cuda() && x.new_zeros({2}).is_cuda());
  TORCH_CHECK(Timings().cpu() == 1 && Timings().cuda() == 2);
  TORCH_CHECK(torch::cuda::is_available() && at::cuda::current_device() == 0);
  TORCH_CHECK(at::cuda::getCurrentDeviceProperties()->warpSize == 32);
  const at::cuda::OptionalCUDAGuard optional_guard(device_of(x));
  const c10::cuda::CUDAGuard guard(x.device());
  const c10::DeviceGuard any_guard(x.device());
  torch::cuda::synchronize();
  return twice(x);
}

// Each of these gives 2 * x, for x of four elements.
Tensor compute(Tensor x, std::string way) {
  if (way == "by name")
    return twice_into(x, torch::empty({4}, torch::TensorOptions().device("cuda")));
  if (way == "moved") return twice_into(x, torch::empty({4}).to(x.device()));
  if (way == "moved like x") return twice_into(x, torch::empty({4}).to(x));
  if (way == "converted") return twice(x.to(torch::kDouble).to(torch::kFloat));
  if (way == "transposed") return twice(x.view({2, 2}).t().contiguous()).t().reshape({4});
  if (way == "indexed") return twice(torch::cat({x, x}).index({Slice(4, None)}));
  if (way == "resized") return twice_into(x, torch::empty({0}, x.options()).resize_({4}));
  if (way == "squeezed") return twice_into(x, torch::empty({1, 4}, x.options()).squeeze_(0));
  if (way == "times a number") return x * twice(torch::ones({1}, x.options())).item<float>();
  if (way == "times a CPU scalar") return x * torch::scalar_tensor(2);
  if (way == "from a list") return x * torch::tensor({2.f, 2.f, 2.f, 2.f}, x.options());
  if (way == "through the host") {
    const Tensor copy = x.cpu();
    std::vector<float> values(copy.data_ptr<float>(), copy.data_ptr<float>() + 4);
    return twice(torch::from_blob(values.data(), {4}).to(torch::kCUDA));
  }
  if (way == "copied to a tensor") {
    const Tensor on_host = torch::empty({4});
    cudaMemcpy(on_host.data_ptr(), x.data_ptr(), 16, cudaMemcpyDeviceToHost);
    return twice(on_host.cuda());
  }
  if (way == "pinned") {
    const Tensor pinned = torch::empty({4}, torch::TensorOptions().pinned_memory(true));
    twice_into(x, pinned);
    cudaDeviceSynchronize();
    TORCH_CHECK(pinned.data_ptr<float>()[0] != 0);
    return pinned.cuda();
  }
  if (way == "in its own memory") {
    void* memory;
    cudaMalloc(&memory, 16);
    return twice_into(x, torch::from_blob(memory, {4}, cudaFree, x.options()));
  }
  if (way == "kept") {
    static const Tensor* kept = new Tensor(torch::empty({4}, x.options()));
    return twice_into(x, *kept).clone();
  }
  if (way == "normalised") {
    const Tensor zeros = torch::zeros_like(x), ones = torch::ones_like(x);
    return twice(
        torch::batch_norm(x.view({1, 4}), ones, zeros, zeros, ones, false, 0, 1e-30, true)[0]);
  }
  TORCH_CHECK(way == "atomically");
  const Tensor total = torch::zeros({}, x.options());
  sum_kernel<<<1, 4>>>(x.data_ptr<float>(), total.data_ptr<float>());
  return 2 * x + (total - x.sum());
}

Tensor slip(Tensor x, std::string way) {
  if (way == "no options") return twice_into(x, torch::empty(x.sizes()));
  if (way == "copied back") return twice_into(x.cpu(), torch::empty_like(x));
  if (way == "added") return x + torch::ones({4});
  if (way == "short") return twice_into(x, torch::empty({3}, x.options()));
  const Tensor out = twice(x);
  if (way == "returns rubbish") {
    absent_lane_kernel<<<1, 4>>>(out.data_ptr<float>());
    return out;
  }
  if (way == "reads an argument") return out * x.data_ptr<float>()[1];
  if (way == "reads a result") return x * out.accessor<float, 1>()[1];
  out.data_ptr<float>()[0] = 0;
  return out;
}
