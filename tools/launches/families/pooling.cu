// Pooling of square images, whose side is even where the stride is 2.
#include <cuda_fp16.h>

#include <cfloat>

#include "common.cuh"

// The maxima are of 3 x 3 windows, with a stride of 2 and a padding of 1.
__device__ inline float window_max(const float* plane, int row, int column, int side, int window) {
  float best = -FLT_MAX;
  for (int i = 0; i < window; i++)
    for (int j = 0; j < window; j++) {
      const int v = 2 * row - 1 + i, u = 2 * column - 1 + j;
      if (v >= 0 && v < side && u >= 0 && u < side) best = fmaxf(best, plane[v * side + u]);
    }
  return best;
}

__global__ void max_output(float* out, const float* x, int planes, int side, int window) {
  const int i = thread_index(), pooled = side / 2, plane = i / (pooled * pooled);
  if (plane < planes)
    out[i] = window_max(x + plane * side * side, i / pooled % pooled, i % pooled, side, window);
}

__global__ void max_plane(float* out, const float* x, int planes, int side) {
  const int plane = thread_index(), pooled = side / 2;
  if (plane >= planes) return;
  for (int row = 0; row < pooled; row++)
    for (int column = 0; column < pooled; column++)
      out[(plane * pooled + row) * pooled + column] =
          window_max(x + plane * side * side, row, column, side, 3);
}

__global__ void max_tile(float* out, const float* x, int side) {
  __shared__ float tile[33][33];
  const int plane = blockIdx.z, top = blockIdx.y * 32 - 1, left = blockIdx.x * 32 - 1;
  for (int k = threadIdx.y * 16 + threadIdx.x; k < 33 * 33; k += 256) {
    const int v = top + k / 33, u = left + k % 33;
    const bool is_inside = v >= 0 && v < side && u >= 0 && u < side;
    tile[k / 33][k % 33] = is_inside ? x[(plane * side + v) * side + u] : -FLT_MAX;
  }
  __syncthreads();  // the tile is whole
  const int row = blockIdx.y * 16 + threadIdx.y, column = thread_index(), pooled = side / 2;
  if (row >= pooled || column >= pooled) return;
  float best = -FLT_MAX;
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++) best = fmaxf(best, tile[2 * threadIdx.y + i][2 * threadIdx.x + j]);
  out[(plane * pooled + row) * pooled + column] = best;
}

// A warp spans a row, so the left neighbour comes by shuffle. The side is a multiple of 4, up to 128.
__global__ void max_pair(float2* __restrict__ out, const float* __restrict__ x, int side) {
  const int lane = threadIdx.x, row = blockIdx.x * blockDim.y + threadIdx.y, plane = blockIdx.y;
  if (row >= side / 2) return;
  const float* from = x + plane * side * side + min(4 * lane, side - 4);
  const float4 a = *quads(from + max(2 * row - 1, 0) * side);
  const float4 b = *quads(from + 2 * row * side), c = *quads(from + (2 * row + 1) * side);
  const auto max3 = [](float p, float q, float r) { return fmaxf(fmaxf(p, q), r); };
  const float4 m = make_float4(max3(a.x, b.x, c.x), max3(a.y, b.y, c.y), max3(a.z, b.z, c.z),
                               max3(a.w, b.w, c.w));
  const float left = __shfl_up_sync(ALL_LANES, m.w, 1);
  if (lane < side / 4)
    out[(plane * (side / 2) + row) * (side / 4) + lane] =
        make_float2(max3(lane > 0 ? left : m.x, m.x, m.y), max3(m.y, m.z, m.w));
}

void max_per_output(float* out, const float* x, int planes, int side, cudaStream_t stream) {
  max_output<<<parts(planes * side * side / 4, 256), 256, 0, stream>>>(out, x, planes, side, 3);
}

void max_thread_per_plane(float* out, const float* x, int planes, int side, cudaStream_t stream) {
  max_plane<<<parts(planes, 64), 64, 0, stream>>>(out, x, planes, side);
}

void max_shared_tile(float* out, const float* x, int planes, int side, cudaStream_t stream) {
  max_tile<<<dim3(parts(side, 32), parts(side, 32), planes), dim3(16, 16), 0, stream>>>(out, x,
                                                                                        side);
}

void max_two_outputs(float* out, const float* x, int planes, int side, cudaStream_t stream) {
  max_pair<<<dim3(parts(side / 2, 8), planes), dim3(32, 8), 0, stream>>>(
      reinterpret_cast<float2*>(out), x, side);
}

template <class Team>
__global__ void global_average(float* out, const float* x, int planes, int pixels) {
  const int plane = Team::row();
  if (plane >= planes) return;
  float sum = 0.0f;
  for (int j = Team::rank(); j < pixels; j += Team::size()) sum += x[plane * pixels + j];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[plane] = sum / pixels;
}

__global__ void global_tree(float* out, const float* x, int pixels) {
  __shared__ float sums[128];
  const int t = threadIdx.x;
  float sum = 0.0f;
  for (int j = t; j < pixels; j += blockDim.x) sum += x[blockIdx.x * pixels + j];
  sums[t] = sum;
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();  // the level below is written
    if (t < step) sums[t] += sums[t + step];
  }
  if (t == 0) out[blockIdx.x] = sums[0] / pixels;
}

void global_thread_per_plane(float* out, const float* x, int planes, int pixels,
                             cudaStream_t stream) {
  global_average<Thread><<<parts(planes, 256), 256, 0, stream>>>(out, x, planes, pixels);
}

void global_warp_per_plane(float* out, const float* x, int planes, int pixels,
                           cudaStream_t stream) {
  global_average<Warp><<<parts(planes, 16), 512, 0, stream>>>(out, x, planes, pixels);
}

void global_block_tree(float* out, const float* x, int planes, int pixels, cudaStream_t stream) {
  global_tree<<<planes, 128, 0, stream>>>(out, x, pixels);
}

// The averages are of 2 x 2 windows of x [batch, side, side, channels].
__global__ void average_pixel(__half* out, const __half* x, int side, int channels) {
  const int column = blockIdx.x, row = blockIdx.y, n = blockIdx.z, c = threadIdx.x;
  float sum = 0.0f;
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++)
      sum += __half2float(x[((n * side + 2 * row + i) * side + 2 * column + j) * channels + c]);
  out[((n * gridDim.y + row) * gridDim.x + column) * channels + c] = __float2half(sum / 4);
}

struct alignas(16) Eight {
  __half2 pairs[4];
};

__global__ void average_eight(Eight* __restrict__ out, const Eight* __restrict__ x, int rows,
                              int side, int eights) {
  const int i = thread_index(), pixel = i / eights, row = pixel / (side / 2);
  if (row >= rows) return;
  const Eight* from = x + 2 * (row * side + pixel % (side / 2)) * eights + i % eights;
  const Eight window[4] = {from[0], from[eights], from[side * eights], from[(side + 1) * eights]};
  Eight result;
  for (int k = 0; k < 4; k++) {
    float2 sum = make_float2(0.0f, 0.0f);
    for (int j = 0; j < 4; j++) {
      const float2 v = __half22float2(window[j].pairs[k]);
      sum.x += v.x;
      sum.y += v.y;
    }
    result.pairs[k] = __floats2half2_rn(0.25f * sum.x, 0.25f * sum.y);
  }
  out[i] = result;
}

void average_block_per_pixel(__half* out, const __half* x, int batch, int side, int channels,
                             cudaStream_t stream) {
  average_pixel<<<dim3(side / 2, side / 2, batch), channels, 0, stream>>>(out, x, side, channels);
}

void average_eights(__half* out, const __half* x, int batch, int side, int channels,
                    cudaStream_t stream) {
  const int rows = batch * side / 2, eights = channels / 8;
  average_eight<<<parts(rows * (side / 2) * eights, 256), 256, 0, stream>>>(
      reinterpret_cast<Eight*>(out), reinterpret_cast<const Eight*>(x), rows, side, eights);
}
