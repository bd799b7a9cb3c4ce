// Direct convolutions of square images, padded with zeros. The dense ones take x [batch, channels,
// side, side] and w [filters, channels, taps, taps], where filters is a multiple of 16. The
// depthwise ones take x [batch, side, side, channels] and w [3, 3, channels].
#include "common.cuh"

__device__ bool is_inside(int row, int column, int side) {
  return row >= 0 && row < side && column >= 0 && column < side;
}

// The general kernel, which learns the taps and the stride only when it runs.
__global__ void convolve_flat(float* out, const float* x, const float* w, int batch, int channels,
                              int filters, int side, int taps, int stride) {
  const int i = thread_index(), size = side / stride;
  if (i >= batch * filters * size * size) return;
  const int left = i % size * stride - taps / 2, top = i / size % size * stride - taps / 2;
  const int filter = i / (size * size) % filters, image = i / (size * size * filters);
  float sum = 0;
  for (int c = 0; c < channels; c++) {
    for (int u = 0; u < taps; u++) {
      for (int v = 0; v < taps; v++) {
        if (is_inside(top + u, left + v, side))
          sum += x[((image * channels + c) * side + top + u) * side + left + v] *
                 w[((filter * channels + c) * taps + u) * taps + v];
      }
    }
  }
  out[i] = sum;
}

__global__ void convolve_grid(float* __restrict__ out, const float* __restrict__ x,
                              const float* __restrict__ w, int channels, int filters, int side) {
  const int column = thread_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= side || column >= side) return;
  x += blockIdx.z / filters * channels * side * side;
  w += blockIdx.z % filters * channels * 9;
  float sum = 0;
  for (int c = 0; c < channels; c++) {
#pragma unroll
    for (int tap = 0; tap < 9; tap++) {
      const int u = row + tap / 3 - 1, v = column + tap % 3 - 1;
      if (is_inside(u, v, side)) sum += x[(c * side + u) * side + v] * w[c * 9 + tap];
    }
  }
  out[(blockIdx.z * side + row) * side + column] = sum;
}

// A block has 16 by 16 pixels of FILTERS filters, and stages CHANNELS channels at a time.
// A thread has ROWS pixels, one below another.
template <int ROWS, int FILTERS, int CHANNELS>
__global__ void __launch_bounds__(256 / ROWS)
    convolve_tiles(float* out, const float* x, const float* w, int channels, int filters,
                   int side) {
  __shared__ float patch[CHANNELS][18][18];
  __shared__ __align__(16) float weights[CHANNELS * 9][FILTERS];
  const int image = blockIdx.z / (filters / FILTERS);
  const int filter = blockIdx.z % (filters / FILTERS) * FILTERS;
  const int top = blockIdx.y * 16, left = blockIdx.x * 16;
  const int tx = threadIdx.x % 16, ty = threadIdx.x / 16 * ROWS;
  float sums[ROWS][FILTERS] = {};
  for (int first = 0; first < channels; first += CHANNELS) {
    for (int i = threadIdx.x; i < CHANNELS * 324; i += 256 / ROWS) {
      const int c = i / 324, u = i / 18 % 18, v = i % 18, row = top + u - 1, column = left + v - 1;
      const int at = ((image * channels + first + c) * side + row) * side + column;
      patch[c][u][v] = is_inside(row, column, side) ? x[at] : 0.0f;
    }
    for (int i = threadIdx.x; i < CHANNELS * 9 * FILTERS; i += 256 / ROWS)
      weights[i / FILTERS][i % FILTERS] =
          w[((filter + i % FILTERS) * channels + first) * 9 + i / FILTERS];
    __syncthreads();  // the patch and the weights are whole
#pragma unroll 1
    for (int c = 0; c < CHANNELS; c++) {
#pragma unroll
      for (int tap = 0; tap < 9; tap++) {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
          const float value = patch[c][ty + r + tap / 3][tx + tap % 3];
#pragma unroll
          for (int f = 0; f < FILTERS; f++) sums[r][f] += value * weights[c * 9 + tap][f];
        }
      }
    }
    __syncthreads();  // all have read them
  }
#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    const int row = top + ty + r, column = left + tx;
    if (row >= side || column >= side) continue;
#pragma unroll
    for (int f = 0; f < FILTERS; f++)
      out[((image * filters + filter + f) * side + row) * side + column] = sums[r][f];
  }
}

// A thread has one pixel of 8 filters, so that each load of x serves 8 products.
__global__ void convolve_stem(float* out, const float* x, const float* w, int filters, int side) {
  __shared__ __align__(16) float weights[147][8];
  const int filter = blockIdx.y * 8, image = blockIdx.z, size = side / 2, pixel = thread_index();
  for (int i = threadIdx.x; i < 8 * 147; i += blockDim.x)
    weights[i % 147][i / 147] = w[filter * 147 + i];
  __syncthreads();  // the weights are whole
  if (pixel >= size * size) return;
  const int top = pixel / size * 2 - 3, left = pixel % size * 2 - 3;
  float sums[8] = {};
  for (int c = 0; c < 3; c++) {
    for (int u = 0; u < 7; u++) {
#pragma unroll
      for (int v = 0; v < 7; v++) {
        const int at = ((image * 3 + c) * side + top + u) * side + left + v;
        const float value = is_inside(top + u, left + v, side) ? x[at] : 0.0f;
        for (int f = 0; f < 8; f++) sums[f] += value * weights[c * 49 + u * 7 + v][f];
      }
    }
  }
  for (int f = 0; f < 8; f++) out[(image * filters + filter + f) * size * size + pixel] = sums[f];
}

__device__ float depthwise_sum(const float* x, const float* w, int pixel, int c, int side,
                               int channels) {
  const int row = pixel / side % side, column = pixel % side;
  float sum = 0;
  for (int u = -1; u <= 1; u++) {
    for (int v = -1; v <= 1; v++) {
      if (is_inside(row + u, column + v, side))
        sum += x[(pixel + u * side + v) * channels + c] * w[(u * 3 + v + 4) * channels + c];
    }
  }
  return sum;
}

__global__ void depthwise_pixels(float* out, const float* x, const float* w, int pixels, int side,
                                 int channels) {
  const int pixel = thread_index();
  if (pixel >= pixels) return;
  for (int c = 0; c < channels; c++)
    out[pixel * channels + c] = depthwise_sum(x, w, pixel, c, side, channels);
}

__global__ void depthwise_outputs(float* out, const float* x, const float* w, int pixels, int side,
                                  int channels) {
  for (int i = thread_index(); i < pixels * channels; i += thread_count())
    out[i] = depthwise_sum(x, w, i / channels, i % channels, side, channels);
}

// A thread has four channels of STRIP pixels in a column, and loads each row of them once.
constexpr int STRIP = 4;
__global__ void depthwise_strips(float4* __restrict__ out, const float4* __restrict__ x,
                                 const float4* __restrict__ w, int side, int groups) {
  const int i = thread_index(), column = i / groups, top = blockIdx.y * STRIP;
  if (column >= side) return;
  const int pitch = side * groups, origin = blockIdx.z * side * pitch + i;
  float4 weights[9], sums[STRIP] = {};
  for (int tap = 0; tap < 9; tap++) weights[tap] = w[tap * groups + i % groups];
#pragma unroll
  for (int u = 0; u < STRIP + 2; u++) {
#pragma unroll
    for (int v = 0; v < 3; v++) {
      float4 value = {};
      if (is_inside(top + u - 1, column + v - 1, side))
        value = x[origin + (top + u - 1) * pitch + (v - 1) * groups];
#pragma unroll
      for (int r = 0; r < STRIP; r++) {
        if (u < r || u > r + 2) continue;
        const float4 weight = weights[(u - r) * 3 + v];
        sums[r].x += value.x * weight.x;
        sums[r].y += value.y * weight.y;
        sums[r].z += value.z * weight.z;
        sums[r].w += value.w * weight.w;
      }
    }
  }
#pragma unroll
  for (int r = 0; r < STRIP; r++) {
    if (top + r < side) out[origin + (top + r) * pitch] = sums[r];
  }
}

void dense_flat(float* out, const float* x, const float* w, int batch, int channels, int filters,
                int side, cudaStream_t stream) {
  convolve_flat<<<parts(batch * filters * side * side, 256), 256, 0, stream>>>(
      out, x, w, batch, channels, filters, side, 3, 1);
}

void dense_grid(float* out, const float* x, const float* w, int batch, int channels, int filters,
                int side, cudaStream_t stream) {
  const dim3 grid(parts(side, 32), parts(side, 4), batch * filters);
  convolve_grid<<<grid, dim3(32, 4), 0, stream>>>(out, x, w, channels, filters, side);
}

void dense_shared(float* out, const float* x, const float* w, int batch, int channels, int filters,
                  int side, cudaStream_t stream) {
  const dim3 grid(parts(side, 16), parts(side, 16), batch * filters);
  convolve_tiles<1, 1, 1><<<grid, 256, 0, stream>>>(out, x, w, channels, filters, side);
}

// The channels are a multiple of 4.
void dense_register_tiles(float* out, const float* x, const float* w, int batch, int channels,
                          int filters, int side, cudaStream_t stream) {
  const dim3 grid(parts(side, 16), parts(side, 16), batch * filters / 16);
  convolve_tiles<2, 16, 4><<<grid, 128, 0, stream>>>(out, x, w, channels, filters, side);
}

void stem_flat(float* out, const float* x, const float* w, int batch, int filters, int side,
               cudaStream_t stream) {
  convolve_flat<<<parts(batch * filters * side * side / 4, 512), 512, 0, stream>>>(
      out, x, w, batch, 3, filters, side, 7, 2);
}

void stem_shared_weights(float* out, const float* x, const float* w, int batch, int filters,
                         int side, cudaStream_t stream) {
  const dim3 grid(parts(side * side / 4, 128), filters / 8, batch);
  convolve_stem<<<grid, 128, 0, stream>>>(out, x, w, filters, side);
}

void depthwise_per_pixel(float* out, const float* x, const float* w, int batch, int side,
                         int channels, cudaStream_t stream) {
  const int pixels = batch * side * side;
  depthwise_pixels<<<parts(pixels, 128), 128, 0, stream>>>(out, x, w, pixels, side, channels);
}

void depthwise_per_output(float* out, const float* x, const float* w, int batch, int side,
                          int channels, cudaStream_t stream) {
  depthwise_outputs<<<SMS * 8, 256, 0, stream>>>(out, x, w, batch * side * side, side, channels);
}

// The channels are a multiple of 4.
void depthwise_sliding_quads(float* out, const float* x, const float* w, int batch, int side,
                             int channels, cudaStream_t stream) {
  const dim3 grid(parts(side * channels / 4, 96), parts(side, STRIP), batch);
  depthwise_strips<<<grid, 96, 0, stream>>>(reinterpret_cast<float4*>(out),
                                            reinterpret_cast<const float4*>(x),
                                            reinterpret_cast<const float4*>(w), side, channels / 4);
}
