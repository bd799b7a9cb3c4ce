// A filter of 31 taps along a line, and one of 5 by 5 over an image. Both see zeros beyond the edges.
#include "common.cuh"

constexpr int TAPS = 31, HALO = TAPS / 2;

__device__ float sample(const float* x, int i, int n) { return i >= 0 && i < n ? x[i] : 0.0f; }

__global__ void filter_global(float* out, const float* x, const float* weight, int n) {
  const int i = thread_index();
  if (i >= n) return;
  float sum = 0.0f;
  for (int k = 0; k < TAPS; k++) sum += weight[k] * sample(x, i + k - HALO, n);
  out[i] = sum;
}

template <int EACH>
__global__ void filter_shared(float* out, const float* x, const float* weight, int n) {
  __shared__ float window[256 * EACH + TAPS - 1], taps[TAPS];
  const int first = blockIdx.x * 256 * EACH, own = threadIdx.x * EACH;
  for (int i = threadIdx.x; i < 256 * EACH + TAPS - 1; i += 256)
    window[i] = sample(x, first + i - HALO, n);
  if (threadIdx.x < TAPS) taps[threadIdx.x] = weight[threadIdx.x];
  __syncthreads();  // the window and the taps are whole
  float sums[EACH] = {};
#pragma unroll
  for (int k = 0; k < TAPS; k++) {
    for (int e = 0; e < EACH; e++) sums[e] += taps[k] * window[own + e + k];
  }
  for (int e = 0; e < EACH; e++) {
    if (first + own + e < n) out[first + own + e] = sums[e];
  }
}

void line_global(float* out, const float* x, const float* weight, int n, cudaStream_t stream) {
  filter_global<<<parts(n, 256), 256, 0, stream>>>(out, x, weight, n);
}

void line_shared(float* out, const float* x, const float* weight, int n, cudaStream_t stream) {
  filter_shared<1><<<parts(n, 256), 256, 0, stream>>>(out, x, weight, n);
}

void line_five_per_thread(float* out, const float* x, const float* weight, int n,
                          cudaStream_t stream) {
  filter_shared<5><<<parts(n, 1280), 256, 0, stream>>>(out, x, weight, n);
}

__device__ float pixel(const float* x, int row, int column, int H, int W) {
  return row >= 0 && row < H && column >= 0 && column < W ? x[row * W + column] : 0.0f;
}

template <bool LANES_ON_ROWS>
__global__ void blur_global(float* out, const float* x, const float* weight, int H, int W) {
  const int u = thread_index(), v = blockIdx.y * blockDim.y + threadIdx.y;
  const int row = LANES_ON_ROWS ? u : v, column = LANES_ON_ROWS ? v : u;
  if (row >= H || column >= W) return;
  float sum = 0.0f;
  for (int k = 0; k < 25; k++)
    sum += weight[k] * pixel(x, row + k / 5 - 2, column + k % 5 - 2, H, W);
  out[row * W + column] = sum;
}

// 32 by 8 threads each have EACH rows of one column.
template <int EACH>
__global__ void blur_shared(float* out, const float* x, const float* weight, int H, int W) {
  __shared__ float tile[8 * EACH + 4][36];
  const int top = blockIdx.y * 8 * EACH, left = blockIdx.x * 32, y = threadIdx.y * EACH;
  for (int i = threadIdx.y * 32 + threadIdx.x; i < (8 * EACH + 4) * 36; i += 256) {
    tile[i / 36][i % 36] = pixel(x, top + i / 36 - 2, left + i % 36 - 2, H, W);
  }
  __syncthreads();  // the tile is whole
  float sums[EACH] = {};
#pragma unroll
  for (int k = 0; k < 25; k++) {
    for (int e = 0; e < EACH; e++) sums[e] += weight[k] * tile[y + e + k / 5][threadIdx.x + k % 5];
  }
  for (int e = 0; e < EACH; e++) {
    if (top + y + e < H && left + threadIdx.x < W)
      out[(top + y + e) * W + left + threadIdx.x] = sums[e];
  }
}

void image_global(float* out, const float* x, const float* weight, int H, int W,
                  cudaStream_t stream) {
  blur_global<false>
      <<<dim3(parts(W, 32), parts(H, 8)), dim3(32, 8), 0, stream>>>(out, x, weight, H, W);
}

void image_uncoalesced(float* out, const float* x, const float* weight, int H, int W,
                       cudaStream_t stream) {
  blur_global<true>
      <<<dim3(parts(H, 32), parts(W, 8)), dim3(32, 8), 0, stream>>>(out, x, weight, H, W);
}

void image_shared(float* out, const float* x, const float* weight, int H, int W,
                  cudaStream_t stream) {
  blur_shared<1><<<dim3(parts(W, 32), parts(H, 8)), dim3(32, 8), 0, stream>>>(out, x, weight, H, W);
}

void image_eight_per_thread(float* out, const float* x, const float* weight, int H, int W,
                            cudaStream_t stream) {
  blur_shared<8>
      <<<dim3(parts(W, 32), parts(H, 64)), dim3(32, 8), 0, stream>>>(out, x, weight, H, W);
}
