// Operations on 8-bit images with interleaved channels, in integer arithmetic so they are exact.
#include <cstdint>

#include "common.cuh"

__device__ inline int thread_row() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ inline uint8_t luma(int r, int g, int b) {
  return (77 * r + 150 * g + 29 * b + 128) >> 8;
}

__global__ void grey(uint8_t* out, const uint8_t* rgb, int height, int width) {
  const int x = thread_index(), y = thread_row(), i = y * width + x;
  if (x < width && y < height) out[i] = luma(rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]);
}

__global__ void grey_row(uint8_t* out, const uint8_t* rgb, int height, int width) {
  const int y = thread_index();
  if (y >= height) return;
  for (int i = y * width; i < (y + 1) * width; i++)
    out[i] = luma(rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]);
}

// Four pixels are three whole words. The count of pixels is a multiple of 4.
__global__ void grey_four(uchar4* __restrict__ out, const uchar4* __restrict__ rgb, int fours) {
  const int i = thread_index();
  if (i >= fours) return;
  const uchar4 a = rgb[3 * i], b = rgb[3 * i + 1], c = rgb[3 * i + 2];
  out[i] = make_uchar4(luma(a.x, a.y, a.z), luma(a.w, b.x, b.y), luma(b.z, b.w, c.x),
                       luma(c.y, c.z, c.w));
}

void grey_per_pixel(uint8_t* out, const uint8_t* rgb, int height, int width, cudaStream_t stream) {
  grey<<<dim3(parts(width, 16), parts(height, 16)), dim3(16, 16), 0, stream>>>(out, rgb, height,
                                                                               width);
}

void grey_thread_per_row(uint8_t* out, const uint8_t* rgb, int height, int width,
                         cudaStream_t stream) {
  grey_row<<<parts(height, 32), 32, 0, stream>>>(out, rgb, height, width);
}

void grey_four_pixels(uint8_t* out, const uint8_t* rgb, int height, int width,
                      cudaStream_t stream) {
  const int fours = height * width / 4;
  grey_four<<<parts(fours, 256), 256, 0, stream>>>(reinterpret_cast<uchar4*>(out),
                                                   reinterpret_cast<const uchar4*>(rgb), fours);
}

// Source pixels per new pixel, with 16 fractional bits. The corners stay aligned.
__host__ __device__ inline int step(int size, int new_size) {
  return ((size - 1) << 16) / (new_size - 1);
}

// The two neighbours of a position along one axis, and the second's weight in 256ths.
struct Taps {
  int low, high, weight;
  __device__ Taps(int at, int size)
      : low(at >> 16), high(min(low + 1, size - 1)), weight(at >> 8 & 255) {}
};

__device__ inline uint8_t blend(int a, int b, int c, int d, Taps u, Taps v) {
  const int top = a * (256 - u.weight) + b * u.weight, bottom = c * (256 - u.weight) + d * u.weight;
  return (top * (256 - v.weight) + bottom * v.weight + 32768) >> 16;
}

__device__ inline uint8_t sample(const uint8_t* channel, int width, Taps u, Taps v) {
  const uint8_t *top = channel + 4 * v.low * width, *bottom = channel + 4 * v.high * width;
  return blend(top[4 * u.low], top[4 * u.high], bottom[4 * u.low], bottom[4 * u.high], u, v);
}

__global__ void resize_byte(uint8_t* out, const uint8_t* image, int height, int width,
                            int new_height, int new_width) {
  const int i = thread_index(), x = i / 4 % new_width, y = i / 4 / new_width;
  if (y >= new_height) return;
  const Taps u(x * step(width, new_width), width), v(y * step(height, new_height), height);
  out[i] = sample(image + i % 4, width, u, v);
}

__global__ void resize_channels(uint8_t* out, const uint8_t* image, int height, int width,
                                int new_height, int new_width) {
  const int x = thread_index(), y = thread_row();
  if (x >= new_width || y >= new_height) return;
  const Taps u(x * step(width, new_width), width), v(y * step(height, new_height), height);
  for (int c = 0; c < 4; c++) out[4 * (y * new_width + x) + c] = sample(image + c, width, u, v);
}

__global__ void resize_pixel(uchar4* __restrict__ out, const uchar4* __restrict__ image, int height,
                             int width, int new_height, int new_width, int step_y, int step_x) {
  const int x = thread_index(), y = thread_row();
  if (x >= new_width || y >= new_height) return;
  const Taps u(x * step_x, width), v(y * step_y, height);
  const uchar4 a = image[v.low * width + u.low], b = image[v.low * width + u.high];
  const uchar4 c = image[v.high * width + u.low], d = image[v.high * width + u.high];
  out[y * new_width + x] =
      make_uchar4(blend(a.x, b.x, c.x, d.x, u, v), blend(a.y, b.y, c.y, d.y, u, v),
                  blend(a.z, b.z, c.z, d.z, u, v), blend(a.w, b.w, c.w, d.w, u, v));
}

void resize_per_byte(uint8_t* out, const uint8_t* image, int height, int width, int new_height,
                     int new_width, cudaStream_t stream) {
  resize_byte<<<parts(4 * new_height * new_width, 512), 512, 0, stream>>>(out, image, height, width,
                                                                          new_height, new_width);
}

void resize_channel_loop(uint8_t* out, const uint8_t* image, int height, int width, int new_height,
                         int new_width, cudaStream_t stream) {
  resize_channels<<<dim3(parts(new_width, 32), parts(new_height, 32)), dim3(32, 32), 0, stream>>>(
      out, image, height, width, new_height, new_width);
}

void resize_whole_pixels(uint8_t* out, const uint8_t* image, int height, int width, int new_height,
                         int new_width, cudaStream_t stream) {
  resize_pixel<<<dim3(parts(new_width, 64), parts(new_height, 4)), dim3(64, 4), 0, stream>>>(
      reinterpret_cast<uchar4*>(out), reinterpret_cast<const uchar4*>(image), height, width,
      new_height, new_width, step(height, new_height), step(width, new_width));
}

// The medians are of 3 x 3 windows, with the border repeated.
__device__ inline uint8_t clamped(const uint8_t* image, int y, int x, int height, int width) {
  return image[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
}

__device__ inline int middle(int a, int b, int c) { return max(min(a, b), min(max(a, b), c)); }
__device__ inline int3 sorted(int a, int b, int c) {
  return make_int3(min(min(a, b), c), middle(a, b, c), max(max(a, b), c));
}

// With each row sorted, only three candidates are left.
__device__ inline int median_of_rows(int3 a, int3 b, int3 c) {
  return middle(max(max(a.x, b.x), c.x), middle(a.y, b.y, c.y), min(min(a.z, b.z), c.z));
}

__global__ void median_sort(uint8_t* out, const uint8_t* image, int height, int width) {
  const int x = thread_index(), y = thread_row();
  if (x >= width || y >= height) return;
  uint8_t window[9];
  for (int k = 0; k < 9; k++)
    window[k] = clamped(image, y + k / 3 - 1, x + k % 3 - 1, height, width);
  for (int k = 1; k < 9; k++) {
    const uint8_t value = window[k];
    int j = k;
    for (; j > 0 && window[j - 1] > value; j--) window[j] = window[j - 1];
    window[j] = value;
  }
  out[y * width + x] = window[4];
}

__global__ void median_tile(uint8_t* out, const uint8_t* image, int height, int width) {
  __shared__ uint8_t tile[18][18];
  const int u = threadIdx.x, v = threadIdx.y, left = blockIdx.x * 16, top = blockIdx.y * 16;
  for (int k = v * 16 + u; k < 18 * 18; k += 256)
    tile[k / 18][k % 18] = clamped(image, top + k / 18 - 1, left + k % 18 - 1, height, width);
  __syncthreads();  // the tile is whole
  if (left + u >= width || top + v >= height) return;
  const auto row = [&](int y) { return sorted(tile[y][u], tile[y][u + 1], tile[y][u + 2]); };
  out[(top + v) * width + left + u] = median_of_rows(row(v), row(v + 1), row(v + 2));
}

// Walking down a column, each sorted row serves three windows.
template <int ROWS>
__global__ void median_slide(uint8_t* __restrict__ out, const uint8_t* __restrict__ image,
                             int height, int width) {
  const int x = thread_index(), top = blockIdx.y * ROWS;
  if (x >= width) return;
  const auto row = [&](int y) {
    return sorted(clamped(image, y, x - 1, height, width), clamped(image, y, x, height, width),
                  clamped(image, y, x + 1, height, width));
  };
  int3 above = row(top - 1), here = row(top);
#pragma unroll
  for (int k = 0; k < ROWS; k++) {
    const int3 below = row(top + k + 1);
    if (top + k < height) out[(top + k) * width + x] = median_of_rows(above, here, below);
    above = here;
    here = below;
  }
}

void median_insertion_sort(uint8_t* out, const uint8_t* image, int height, int width,
                           cudaStream_t stream) {
  median_sort<<<dim3(parts(width, 32), parts(height, 8)), dim3(32, 8), 0, stream>>>(out, image,
                                                                                    height, width);
}

void median_shared_tile(uint8_t* out, const uint8_t* image, int height, int width,
                        cudaStream_t stream) {
  median_tile<<<dim3(parts(width, 16), parts(height, 16)), dim3(16, 16), 0, stream>>>(
      out, image, height, width);
}

void median_sliding_rows(uint8_t* out, const uint8_t* image, int height, int width,
                         cudaStream_t stream) {
  median_slide<8>
      <<<dim3(parts(width, 128), parts(height, 8)), 128, 0, stream>>>(out, image, height, width);
}
