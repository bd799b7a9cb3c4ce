// The transpose of x [rows, columns].
#include "common.cuh"

template <bool LANES_ON_ROWS>
__global__ void transpose(float* out, const float* x, int rows, int columns) {
  const int u = thread_index(), v = blockIdx.y * blockDim.y + threadIdx.y;
  const int row = LANES_ON_ROWS ? u : v, column = LANES_ON_ROWS ? v : u;
  if (row < rows && column < columns) out[column * rows + row] = x[row * columns + column];
}

template <int PITCH, int WARPS>
__global__ void transpose_tile(float* out, const float* x, int rows, int columns) {
  __shared__ float tile[32][PITCH];
  const int top = blockIdx.y * 32, left = blockIdx.x * 32, lane = threadIdx.x;
  for (int k = 0; k < 32; k += WARPS) {
    const int y = k + threadIdx.y;
    if (top + y < rows && left + lane < columns)
      tile[y][lane] = x[(top + y) * columns + left + lane];
  }
  __syncthreads();  // the tile is whole
  for (int k = 0; k < 32; k += WARPS) {
    const int y = k + threadIdx.y;
    if (left + y < columns && top + lane < rows)
      out[(left + y) * rows + top + lane] = tile[lane][y];
  }
}

void strided_stores(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  transpose<false>
      <<<dim3(parts(columns, 32), parts(rows, 8)), dim3(32, 8), 0, stream>>>(out, x, rows, columns);
}

void strided_loads(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  transpose<true>
      <<<dim3(parts(rows, 32), parts(columns, 8)), dim3(32, 8), 0, stream>>>(out, x, rows, columns);
}

void tile_unpadded(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  transpose_tile<32, 8><<<dim3(parts(columns, 32), parts(rows, 32)), dim3(32, 8), 0, stream>>>(
      out, x, rows, columns);
}

void tile_padded(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  transpose_tile<33, 8><<<dim3(parts(columns, 32), parts(rows, 32)), dim3(32, 8), 0, stream>>>(
      out, x, rows, columns);
}

void tile_of_1024_threads(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  transpose_tile<33, 32><<<dim3(parts(columns, 32), parts(rows, 32)), dim3(32, 32), 0, stream>>>(
      out, x, rows, columns);
}
