// x.sum(0), added to an output of zeros.
#include "common.cuh"

template <class Team>
__global__ void sum_column(float* out, const float* x, int rows, int columns) {
  const int column = Team::row();
  if (column >= columns) return;
  float sum = 0.0f;
  for (int r = Team::rank(); r < rows; r += Team::size()) sum += x[r * columns + column];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[column] = sum;
}

__global__ void sum_strip(float* out, const float* x, int rows, int columns) {
  __shared__ float partial[16][32];
  const int column = blockIdx.x * 32 + threadIdx.x;
  float sum = 0.0f;
  for (int r = threadIdx.y; r < rows && column < columns; r += 16) sum += x[r * columns + column];
  partial[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();  // the first warp reads the others' sums
  if (threadIdx.y > 0 || column >= columns) return;
  for (int y = 1; y < 16; y++) sum += partial[y][threadIdx.x];
  out[column] = sum;
}

__global__ void sum_band(float* out, const float* x, int rows, int columns) {
  const int column = thread_index(), first = blockIdx.y * 64;
  if (column >= columns) return;
  float sum = 0.0f;
  for (int r = first; r < min(rows, first + 64); r++) sum += x[r * columns + column];
  atomicAdd(out + column, sum);
}

void thread_per_column(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_column<Thread><<<parts(columns, 128), 128, 0, stream>>>(out, x, rows, columns);
}

void block_per_column(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_column<Block><<<columns, 256, 0, stream>>>(out, x, rows, columns);
}

void strips(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_strip<<<parts(columns, 32), dim3(32, 16), 0, stream>>>(out, x, rows, columns);
}

void bands_with_atomics(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_band<<<dim3(parts(columns, 128), parts(rows, 64)), 128, 0, stream>>>(out, x, rows, columns);
}
