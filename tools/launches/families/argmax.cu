// The place of the largest value, in each row of x [rows, columns] or over the classes of
// x [images, classes, pixels]. The first place wins a tie, as in PyTorch.
#include "common.cuh"

struct Best {
  float value;
  int place;

  // For places that come in rising order.
  __device__ void see(float v, int at) {
    if (v > value) value = v, place = at;
  }
  __device__ void merge(float v, int at) {
    if (v > value || (v == value && at < place)) value = v, place = at;
  }
};

__device__ Best warp_best(Best best) {
  for (int offset = 16; offset > 0; offset /= 2) {
    const float value = __shfl_xor_sync(ALL_LANES, best.value, offset);
    best.merge(value, __shfl_xor_sync(ALL_LANES, best.place, offset));
  }
  return best;
}

template <class Team>
__device__ Best own_best(const float* row, int columns) {
  Best best{-INFINITY, 0};
  for (int j = Team::rank(); j < columns; j += Team::size()) best.see(row[j], j);
  return best;
}

__global__ void argmax_serial(int* out, const float* x, int rows, int columns) {
  const int row = thread_index();
  if (row < rows) out[row] = own_best<Thread>(x + row * columns, columns).place;
}

__global__ void argmax_tree(int* out, const float* x, int columns) {
  __shared__ float values[256];
  __shared__ int places[256];
  const int t = threadIdx.x;
  Best best = own_best<Block>(x + blockIdx.x * columns, columns);
  values[t] = best.value, places[t] = best.place;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();  // the level below is written
    if (t < half) {
      best.merge(values[t + half], places[t + half]);
      values[t] = best.value, places[t] = best.place;
    }
  }
  if (t == 0) out[blockIdx.x] = best.place;
}

__global__ void argmax_shuffles(int* out, const float* x, int columns) {
  __shared__ Best of_warps[32];
  Best best = warp_best(own_best<Block>(x + blockIdx.x * columns, columns));
  if (Warp::rank() == 0) of_warps[threadIdx.x / 32] = best;
  __syncthreads();  // all 32 warps have written
  if (threadIdx.x >= 32) return;
  best = warp_best(of_warps[threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = best.place;
}

// Columns are a multiple of 4.
__global__ void argmax_quads(int* out, const float* __restrict__ x, int rows, int columns) {
  const int row = Warp::row();
  if (row >= rows) return;
  Best best{-INFINITY, 0};
  for (int j = Warp::rank(); j < columns / 4; j += 32) {
    const float4 v = quads(x + row * columns)[j];
    best.see(v.x, 4 * j), best.see(v.y, 4 * j + 1);
    best.see(v.z, 4 * j + 2), best.see(v.w, 4 * j + 3);
  }
  best = warp_best(best);
  if (Warp::rank() == 0) out[row] = best.place;
}

void thread_per_row(int* out, const float* x, int rows, int columns, cudaStream_t stream) {
  argmax_serial<<<parts(rows, 128), 128, 0, stream>>>(out, x, rows, columns);
}

void shared_tree(int* out, const float* x, int rows, int columns, cudaStream_t stream) {
  argmax_tree<<<rows, 256, 0, stream>>>(out, x, columns);
}

void block_shuffles(int* out, const float* x, int rows, int columns, cudaStream_t stream) {
  argmax_shuffles<<<rows, 1024, 0, stream>>>(out, x, columns);
}

void warp_quads(int* out, const float* x, int rows, int columns, cudaStream_t stream) {
  argmax_quads<<<parts(rows, 4), 128, 0, stream>>>(out, x, rows, columns);
}

__global__ void label_pixel(int* out, const float* x, int images, int classes, int pixels) {
  const int i = thread_index();
  if (i >= images * pixels) return;
  const int image = i / pixels, pixel = i % pixels;
  Best best{-INFINITY, 0};
  for (int c = 0; c < classes; c++) best.see(x[(image * classes + c) * pixels + pixel], c);
  out[i] = best.place;
}

__global__ void label_by_warp(int* out, const float* x, int classes, int pixels) {
  const int image = blockIdx.y, pixel = Warp::row();
  if (pixel >= pixels) return;
  Best best{-INFINITY, 0};
  for (int c = Warp::rank(); c < classes; c += 32)
    best.see(x[(image * classes + c) * pixels + pixel], c);
  best = warp_best(best);
  if (Warp::rank() == 0) out[image * pixels + pixel] = best.place;
}

// Pixels are a multiple of 4.
__global__ void label_four(int* out, const float* __restrict__ x, int classes, int pixels) {
  const int image = blockIdx.y, quad = thread_index();
  if (quad >= pixels / 4) return;
  Best p{-INFINITY, 0}, q = p, r = p, s = p;
#pragma unroll 4
  for (int c = 0; c < classes; c++) {
    const float4 v = quads(x + (image * classes + c) * pixels)[quad];
    p.see(v.x, c), q.see(v.y, c), r.see(v.z, c), s.see(v.w, c);
  }
  reinterpret_cast<int4*>(out + image * pixels)[quad] =
      make_int4(p.place, q.place, r.place, s.place);
}

void thread_per_pixel(int* out, const float* x, int images, int classes, int pixels,
                      cudaStream_t stream) {
  label_pixel<<<parts(images * pixels, 512), 512, 0, stream>>>(out, x, images, classes, pixels);
}

void warp_per_pixel(int* out, const float* x, int images, int classes, int pixels,
                    cudaStream_t stream) {
  label_by_warp<<<dim3(parts(pixels, 8), images), 256, 0, stream>>>(out, x, classes, pixels);
}

void four_pixels(int* out, const float* x, int images, int classes, int pixels,
                 cudaStream_t stream) {
  label_four<<<dim3(parts(pixels / 4, 192), images), 192, 0, stream>>>(out, x, classes, pixels);
}
