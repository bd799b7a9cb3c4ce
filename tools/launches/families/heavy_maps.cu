// Maps whose arithmetic matters: special functions, double precision and integer division.
#include "common.cuh"

enum class Math { FAST, FLOAT, POWER, DOUBLE };

template <Math MATH>
__global__ void gelu(float* out, const float* x, int n) {
  const int i = thread_index();
  if (i >= n) return;
  const float v = x[i], inner = 0.79788456f * (v + 0.044715f * v * v * v);
  if (MATH == Math::FAST) out[i] = __fdividef(v, 1.0f + __expf(-2.0f * inner));
  if (MATH == Math::FLOAT) out[i] = 0.5f * v * (1.0f + tanhf(inner));
  if (MATH == Math::POWER)
    out[i] = 0.5f * v * (1.0f + tanhf(0.79788456f * (v + 0.044715f * powf(v, 3.0f))));
  if (MATH == Math::DOUBLE)
    out[i] = 0.5 * v * (1.0 + tanh(0.79788456 * (v + 0.044715 * pow(v, 3.0))));
}

void gelu_intrinsics(float* out, const float* x, int n, cudaStream_t stream) {
  gelu<Math::FAST><<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void gelu_float(float* out, const float* x, int n, cudaStream_t stream) {
  gelu<Math::FLOAT><<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void gelu_powf(float* out, const float* x, int n, cudaStream_t stream) {
  gelu<Math::POWER><<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void gelu_double(float* out, const float* x, int n, cudaStream_t stream) {
  gelu<Math::DOUBLE><<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

template <Math MATH>
__global__ void sine_series(float* out, const float* x, int n, int terms) {
  const int i = thread_index();
  if (i >= n) return;
  const float v = x[i];
  float sum = 0.0f;
  for (int k = 1; k <= terms; k++) {
    if (MATH == Math::FAST) sum += __fdividef(__sinf(k * v), k);
    if (MATH == Math::FLOAT) sum += sinf(k * v) / k;
    if (MATH == Math::DOUBLE) sum += sin(double(k) * v) / k;
  }
  out[i] = sum;
}

void series_intrinsics(float* out, const float* x, int n, int terms, cudaStream_t stream) {
  sine_series<Math::FAST><<<parts(n, 256), 256, 0, stream>>>(out, x, n, terms);
}

void series_float(float* out, const float* x, int n, int terms, cudaStream_t stream) {
  sine_series<Math::FLOAT><<<parts(n, 256), 256, 0, stream>>>(out, x, n, terms);
}

void series_double(float* out, const float* x, int n, int terms, cudaStream_t stream) {
  sine_series<Math::DOUBLE><<<parts(n, 256), 256, 0, stream>>>(out, x, n, terms);
}

// Takes the index apart and puts it together again, as a kernel for any strides does.
template <class Index>
__global__ void bias_by_division(float* out, const float* x, const float* bias, int N, int C, int H,
                                 int W) {
  const Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  const Index w = i % W, h = i / W % H, c = i / W / H % C, sample = i / W / H / C;
  if (sample < N) out[i] = x[((sample * C + c) * H + h) * W + w] + bias[c];
}

__global__ void bias_by_grid(float* out, const float* x, const float* bias, int N, int C, int H,
                             int W) {
  const int first = (blockIdx.y * C + blockIdx.x) * H * W;
  const float b = bias[blockIdx.x];
  for (int i = threadIdx.x; i < H * W; i += blockDim.x) out[first + i] = x[first + i] + b;
}

void bias_divide_32(float* out, const float* x, const float* bias, int N, int C, int H, int W,
                    cudaStream_t stream) {
  bias_by_division<int><<<parts(N * C * H * W, 256), 256, 0, stream>>>(out, x, bias, N, C, H, W);
}

void bias_divide_64(float* out, const float* x, const float* bias, int N, int C, int H, int W,
                    cudaStream_t stream) {
  bias_by_division<long long>
      <<<parts(N * C * H * W, 256), 256, 0, stream>>>(out, x, bias, N, C, H, W);
}

void bias_block_per_plane(float* out, const float* x, const float* bias, int N, int C, int H, int W,
                          cudaStream_t stream) {
  bias_by_grid<<<dim3(C, N), 256, 0, stream>>>(out, x, bias, N, C, H, W);
}
