// Changes of layout: every value moves, and none is altered.
#include <cuda_fp16.h>

#include <cstdint>

#include "common.cuh"

__global__ void nhwc_scatter(float* out, const float* x, int batch, int channels, int pixels) {
  const int i = thread_index();
  const int pixel = i % pixels, c = i / pixels % channels, n = i / pixels / channels;
  if (n < batch) out[(n * pixels + pixel) * channels + c] = x[i];
}

__global__ void nhwc_pixel(float* out, const float* x, int channels, int pixels) {
  const int pixel = thread_index(), n = blockIdx.y;
  if (pixel >= pixels) return;
  for (int c = 0; c < channels; c++)
    out[(n * pixels + pixel) * channels + c] = x[(n * channels + c) * pixels + pixel];
}

// A block moves all channels of 32 pixels, which are one run of the output.
__global__ void nhwc_tile(float* __restrict__ out, const float* __restrict__ x, int channels,
                          int pixels) {
  extern __shared__ float tile[];  // [channels][33]
  const int first = blockIdx.x * 32, n = blockIdx.y, lane = threadIdx.x;
  if (first + lane < pixels)
    for (int c = threadIdx.y; c < channels; c += blockDim.y)
      tile[c * 33 + lane] = x[(n * channels + c) * pixels + first + lane];
  __syncthreads();  // the tile is whole
  for (int k = threadIdx.y; k < min(32, pixels - first); k += blockDim.y)
    for (int c = lane; c < channels; c += 32)
      out[(n * pixels + first + k) * channels + c] = tile[c * 33 + k];
}

void nhwc_by_input(float* out, const float* x, int batch, int channels, int pixels,
                   cudaStream_t stream) {
  nhwc_scatter<<<parts(batch * channels * pixels, 512), 512, 0, stream>>>(out, x, batch, channels,
                                                                          pixels);
}

void nhwc_thread_per_pixel(float* out, const float* x, int batch, int channels, int pixels,
                           cudaStream_t stream) {
  nhwc_pixel<<<dim3(parts(pixels, 128), batch), 128, 0, stream>>>(out, x, channels, pixels);
}

void nhwc_tiled(float* out, const float* x, int batch, int channels, int pixels,
                cudaStream_t stream) {
  const int bytes = channels * 33 * sizeof(float);
  nhwc_tile<<<dim3(parts(pixels, 32), batch), dim3(32, 8), bytes, stream>>>(out, x, channels,
                                                                            pixels);
}

// Splitting takes [batch, tokens, 3, heads, depth] to [3, batch, heads, tokens, depth].
struct View {
  int64_t sizes[5], strides[5];
};

__global__ void copy_view(__half* out, const __half* x, int64_t n, View view) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int64_t rest = i, offset = 0;
  for (int d = 4; d >= 0; d--) {
    offset += rest % view.sizes[d] * view.strides[d];
    rest /= view.sizes[d];
  }
  out[i] = x[offset];
}

__global__ void split_head(__half* out, const __half* qkv, int batch, int tokens, int heads,
                           int depth) {
  const int token = blockIdx.x, head = blockIdx.y, n = blockIdx.z, d = threadIdx.x;
  for (int part = 0; part < 3; part++)
    out[(((part * batch + n) * heads + head) * tokens + token) * depth + d] =
        qkv[(((n * tokens + token) * 3 + part) * heads + head) * depth + d];
}

// A block moves one token, 16 bytes a thread. The depth is a multiple of 8.
__global__ void split_token(__half* __restrict__ out, const __half* __restrict__ qkv, int batch,
                            int tokens, int heads, int eights) {
  const int token = blockIdx.x, n = blockIdx.y;
  const int d = threadIdx.x, head = threadIdx.y, part = threadIdx.z;
  quads(out)[(((part * batch + n) * heads + head) * tokens + token) * eights + d] =
      quads(qkv)[(((n * tokens + token) * 3 + part) * heads + head) * eights + d];
}

void split_any_strides(__half* out, const __half* qkv, int batch, int tokens, int heads, int depth,
                       cudaStream_t stream) {
  const int width = heads * depth, n = 3 * batch * tokens * width;
  const View view{{3, batch, heads, tokens, depth},
                  {width, tokens * 3 * width, depth, 3 * width, 1}};
  copy_view<<<parts(n, 256), 256, 0, stream>>>(out, qkv, n, view);
}

void split_block_per_head(__half* out, const __half* qkv, int batch, int tokens, int heads,
                          int depth, cudaStream_t stream) {
  split_head<<<dim3(tokens, heads, batch), depth, 0, stream>>>(out, qkv, batch, tokens, heads,
                                                               depth);
}

void split_eights(__half* out, const __half* qkv, int batch, int tokens, int heads, int depth,
                  cudaStream_t stream) {
  split_token<<<dim3(tokens, batch), dim3(depth / 8, heads, 3), 0, stream>>>(
      out, qkv, batch, tokens, heads, depth / 8);
}

// Shuffling turns each four channels into the 2 x 2 squares of one channel.
__global__ void shuffle_gather(float* out, const float* x, int channels, int height, int width) {
  const int i = thread_index();
  const int u = i % (2 * width), v = i / (2 * width) % (2 * height), c = i / (4 * width * height);
  if (c < channels) out[i] = x[((4 * c + v % 2 * 2 + u % 2) * height + v / 2) * width + u / 2];
}

__global__ void shuffle_scatter(float* out, const float* x, int height, int width) {
  const int u = thread_index(), v = blockIdx.y * blockDim.y + threadIdx.y, c = blockIdx.z;
  if (u < width && v < height)
    out[((c / 4 * height + v) * 2 + c / 2 % 2) * 2 * width + 2 * u + c % 2] =
        x[(c * height + v) * width + u];
}

__global__ void shuffle_square(float2* __restrict__ out, const float* __restrict__ x, int height,
                               int width) {
  const int u = thread_index(), v = blockIdx.y, c = blockIdx.z, plane = height * width;
  if (u >= width) return;
  const float* from = x + 4 * c * plane + v * width + u;
  float2* to = out + 2 * (c * plane + v * width) + u;
  to[0] = make_float2(from[0], from[plane]);
  to[width] = make_float2(from[2 * plane], from[3 * plane]);
}

void shuffle_by_output(float* out, const float* x, int channels, int height, int width,
                       cudaStream_t stream) {
  shuffle_gather<<<parts(4 * channels * height * width, 128), 128, 0, stream>>>(out, x, channels,
                                                                                height, width);
}

void shuffle_by_input(float* out, const float* x, int channels, int height, int width,
                      cudaStream_t stream) {
  shuffle_scatter<<<dim3(parts(width, 16), parts(height, 16), 4 * channels), dim3(16, 16), 0,
                    stream>>>(out, x, height, width);
}

void shuffle_squares(float* out, const float* x, int channels, int height, int width,
                     cudaStream_t stream) {
  shuffle_square<<<dim3(parts(width, 160), height, channels), 160, 0, stream>>>(
      reinterpret_cast<float2*>(out), x, height, width);
}
