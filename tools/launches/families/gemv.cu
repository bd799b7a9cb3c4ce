// A matrix times a vector. The columns are a multiple of 4.
#include "common.cuh"

template <class Team>
__global__ void dot_row(float* out, const float* a, const float* x, int rows, int columns) {
  const int row = Team::row();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int j = Team::rank(); j < columns; j += Team::size()) sum += a[row * columns + j] * x[j];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[row] = sum;
}

__global__ void dot_quads(float* out, const float* a, const float* x, int rows, int columns) {
  const int row = Warp::row();
  if (row >= rows) return;
  float sum = 0.0f;
#pragma unroll 4
  for (int j = Warp::rank(); j < columns / 4; j += 32) {
    const float4 p = quads(a + row * columns)[j], q = quads(x)[j];
    sum += p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;
  }
  sum = warp_sum(sum);
  if (Warp::rank() == 0) out[row] = sum;
}

__global__ void dot_in_output(float* out, const float* a, const float* x, int rows, int columns) {
  const int row = thread_index();
  if (row >= rows) return;
  out[row] = 0.0f;
  for (int j = 0; j < columns; j++) out[row] += a[row * columns + j] * x[j];
}

void thread_per_row(float* out, const float* a, const float* x, int rows, int columns,
                    cudaStream_t stream) {
  dot_row<Thread><<<parts(rows, 128), 128, 0, stream>>>(out, a, x, rows, columns);
}

void warp_per_row(float* out, const float* a, const float* x, int rows, int columns,
                  cudaStream_t stream) {
  dot_row<Warp><<<parts(rows, 4), 128, 0, stream>>>(out, a, x, rows, columns);
}

void block_per_row(float* out, const float* a, const float* x, int rows, int columns,
                   cudaStream_t stream) {
  dot_row<Block><<<rows, 256, 0, stream>>>(out, a, x, rows, columns);
}

void warp_vectors(float* out, const float* a, const float* x, int rows, int columns,
                  cudaStream_t stream) {
  dot_quads<<<parts(rows, 4), 128, 0, stream>>>(out, a, x, rows, columns);
}

void sum_in_memory(float* out, const float* a, const float* x, int rows, int columns,
                   cudaStream_t stream) {
  dot_in_output<<<parts(rows, 64), 64, 0, stream>>>(out, a, x, rows, columns);
}
