// Each channel's mean or variance, of x [images, channels, pixels] or of x [pixels, channels].
#include "common.cuh"

__global__ void variance_two_passes(float* out, const float* x, int images, int channels,
                                    int pixels) {
  const int c = blockIdx.x, n = images * pixels;
  float sum = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    sum += x[(i / pixels * channels + c) * pixels + i % pixels];
  const float mean = block_sum(sum) / n;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const float d = x[(i / pixels * channels + c) * pixels + i % pixels] - mean;
    squares += d * d;
  }
  squares = block_sum(squares);
  if (threadIdx.x == 0) out[c] = squares / n;
}

__global__ void variance_welford(float* out, const float* x, int images, int channels, int pixels) {
  const int c = blockIdx.x, n = images * pixels;
  float count = 0.0f, mean = 0.0f, squares = 0.0f;
  for (int image = 0; image < images; image++) {
    const float* plane = x + (image * channels + c) * pixels;
    for (int p = threadIdx.x; p < pixels; p += blockDim.x) {
      const float v = plane[p], d = v - mean;
      count += 1.0f;
      mean += d / count;
      squares += d * (v - mean);
    }
  }
  const float shift = mean - block_sum(count * mean) / n;
  squares = block_sum(squares + count * shift * shift);
  if (threadIdx.x == 0) out[c] = squares / n;
}

// A warp takes a plane at a time. Pixels are a multiple of 4.
__global__ void variance_quads(float* out, const float* __restrict__ x, int images, int channels,
                               int pixels) {
  const int c = blockIdx.x, n = images * pixels;
  float sum = 0.0f, squares = 0.0f;
  for (int image = threadIdx.x / 32; image < images; image += blockDim.x / 32) {
    const float4* plane = quads(x + (image * channels + c) * pixels);
#pragma unroll 4
    for (int p = Warp::rank(); p < pixels / 4; p += 32) {
      const float4 v = plane[p];
      sum += (v.x + v.y) + (v.z + v.w);
      squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
  }
  const float mean = block_sum(sum) / n;
  squares = block_sum(squares);
  if (threadIdx.x == 0) out[c] = squares / n - mean * mean;
}

void two_passes(float* out, const float* x, int images, int channels, int pixels,
                cudaStream_t stream) {
  variance_two_passes<<<channels, 256, 0, stream>>>(out, x, images, channels, pixels);
}

void welford(float* out, const float* x, int images, int channels, int pixels,
             cudaStream_t stream) {
  variance_welford<<<channels, 512, 0, stream>>>(out, x, images, channels, pixels);
}

void squares_of_quads(float* out, const float* x, int images, int channels, int pixels,
                      cudaStream_t stream) {
  variance_quads<<<channels, 1024, 0, stream>>>(out, x, images, channels, pixels);
}

template <class Team>
__global__ void mean_of_planes(float* out, const float* x, int images, int channels, int pixels) {
  const int c = Team::row();
  if (c >= channels) return;
  float sum = 0.0f;
  for (int image = 0; image < images; image++)
    for (int p = Team::rank(); p < pixels; p += Team::size())
      sum += x[(image * channels + c) * pixels + p];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[c] = sum / (images * pixels);
}

void thread_per_channel(float* out, const float* x, int images, int channels, int pixels,
                        cudaStream_t stream) {
  mean_of_planes<Thread><<<parts(channels, 64), 64, 0, stream>>>(out, x, images, channels, pixels);
}

void warp_per_channel(float* out, const float* x, int images, int channels, int pixels,
                      cudaStream_t stream) {
  mean_of_planes<Warp><<<parts(channels, 4), 128, 0, stream>>>(out, x, images, channels, pixels);
}

__global__ void mean_strided(float* out, const float* x, int pixels, int channels) {
  float sum = 0.0f;
  for (int p = threadIdx.x; p < pixels; p += blockDim.x) sum += x[p * channels + blockIdx.x];
  sum = block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum / pixels;
}

__global__ void mean_of_strip(float* out, const float* x, int pixels, int channels) {
  __shared__ float partial[16][32];
  const int c = thread_index();
  float sum = 0.0f;
  if (c < channels)
    for (int p = threadIdx.y; p < pixels; p += 16) sum += x[p * channels + c];
  partial[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();  // every warp's sums are there
  if (threadIdx.y > 0 || c >= channels) return;
  for (int k = 1; k < 16; k++) sum += partial[k][threadIdx.x];
  out[c] = sum / pixels;
}

constexpr int SLICE = 128;  // pixels

__global__ void mean_of_slice(float* out, const float* x, int pixels, int channels) {
  const int first = blockIdx.x * SLICE, end = min(first + SLICE, pixels);
  float sum = 0.0f;
  for (int p = first; p < end; p++) sum += x[p * channels + threadIdx.x];
  atomicAdd(out + threadIdx.x, sum / pixels);
}

// A row of the block spans the channels, which are a multiple of 4.
__global__ void mean_of_quads(float* out, const float* __restrict__ x, int pixels, int channels) {
  extern __shared__ __align__(16) float sums[];
  float4 sum = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
#pragma unroll 4
  for (int p = blockIdx.x * blockDim.y + threadIdx.y; p < pixels; p += gridDim.x * blockDim.y) {
    const float4 v = quads(x + p * channels)[threadIdx.x];
    sum.x += v.x, sum.y += v.y, sum.z += v.z, sum.w += v.w;
  }
  const int t = threadIdx.y * blockDim.x + threadIdx.x;
  quads(sums)[t] = sum;
  __syncthreads();  // every row's sums are there
  if (t >= channels) return;
  float total = 0.0f;
  for (int k = 0; k < blockDim.y; k++) total += sums[k * channels + t];
  atomicAdd(out + t, total / pixels);
}

void nhwc_block_per_channel(float* out, const float* x, int pixels, int channels,
                            cudaStream_t stream) {
  mean_strided<<<channels, 256, 0, stream>>>(out, x, pixels, channels);
}

void nhwc_strips(float* out, const float* x, int pixels, int channels, cudaStream_t stream) {
  mean_of_strip<<<parts(channels, 32), dim3(32, 16), 0, stream>>>(out, x, pixels, channels);
}

void nhwc_block_per_slice(float* out, const float* x, int pixels, int channels,
                          cudaStream_t stream) {
  mean_of_slice<<<parts(pixels, SLICE), channels, 0, stream>>>(out, x, pixels, channels);
}

void nhwc_quads(float* out, const float* x, int pixels, int channels, cudaStream_t stream) {
  mean_of_quads<<<2 * SMS, dim3(channels / 4, 10), 10 * channels * sizeof(float), stream>>>(
      out, x, pixels, channels);
}
