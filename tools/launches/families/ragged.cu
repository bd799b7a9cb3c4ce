// Uneven work: rows of very different lengths, and a triangle of pairs.
#include "common.cuh"

template <class Team>
__global__ void sum_segment(float* out, const float* x, const int* starts, int rows) {
  const int row = Team::row();
  if (row >= rows) return;
  const int end = starts[row + 1];
  float sum = 0.0f;
  for (int j = starts[row] + Team::rank(); j < end; j += Team::size()) sum += x[j];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[row] = sum;
}

void segment_per_thread(float* out, const float* x, const int* starts, int rows,
                        cudaStream_t stream) {
  sum_segment<Thread><<<parts(rows, 128), 128, 0, stream>>>(out, x, starts, rows);
}

void segment_per_warp(float* out, const float* x, const int* starts, int rows,
                      cudaStream_t stream) {
  sum_segment<Warp><<<parts(rows, 8), 256, 0, stream>>>(out, x, starts, rows);
}

void segment_per_block(float* out, const float* x, const int* starts, int rows,
                       cudaStream_t stream) {
  sum_segment<Block><<<rows, 128, 0, stream>>>(out, x, starts, rows);
}

// Point i's sum over the points before it.
template <class Team>
__device__ void sum_earlier(float* out, const float* x, int i) {
  const float own = x[i];
  float sum = 0.0f;
  for (int j = Team::rank(); j < i; j += Team::size())
    sum += rsqrtf(1.0f + (own - x[j]) * (own - x[j]));
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[i] = sum;
}

template <class Team>
__global__ void triangle(float* out, const float* x, int n) {
  if (Team::row() < n) sum_earlier<Team>(out, x, Team::row());
}

// A short row goes with a long one, so all warps have the same work.
__global__ void folded_triangle(float* out, const float* x, int n) {
  const int low = Warp::row(), high = n - 1 - low;
  if (low <= high) sum_earlier<Warp>(out, x, low);
  if (low < high) sum_earlier<Warp>(out, x, high);
}

void triangle_threads(float* out, const float* x, int n, cudaStream_t stream) {
  triangle<Thread><<<parts(n, 128), 128, 0, stream>>>(out, x, n);
}

void triangle_warps(float* out, const float* x, int n, cudaStream_t stream) {
  triangle<Warp><<<parts(n, 8), 256, 0, stream>>>(out, x, n);
}

void triangle_blocks(float* out, const float* x, int n, cudaStream_t stream) {
  triangle<Block><<<n, 512, 0, stream>>>(out, x, n);
}

void triangle_folded(float* out, const float* x, int n, cudaStream_t stream) {
  folded_triangle<<<parts(n, 16), 256, 0, stream>>>(out, x, n);
}
