#include <ATen/ATen.h>

#include "gain.h"

static constexpr int THREADS = 32;

static __global__ void scale(const float* x, float* out, int n, int step) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < n) out[i] = GAIN * x[i] + step;
}

template <class T>
__global__ void split(const T* x, T* doubled, int64_t* is_positive, int n) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= n) return;
  doubled[i] = x[i] + x[i];
  is_positive[i] = x[i] > T(0);
}

void scale_in_place(at::Tensor& x, int64_t step) {
  scale<<<x.numel() / THREADS + 1, THREADS>>>(x.data_ptr<float>(), x.data_ptr<float>(), x.numel(),
                                              step);
}

std::tuple<at::Tensor, at::Tensor> doubled_and_signs(const at::Tensor& x) {
  const at::Tensor doubled = at::empty_like(x), signs = at::empty_like(x, at::kLong);
  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "split", [&] {
    split<<<x.numel() / THREADS + 1, THREADS>>>(
        x.data_ptr<scalar_t>(), doubled.data_ptr<scalar_t>(), signs.data_ptr<int64_t>(), x.numel());
  });
  return {doubled, signs};
}
