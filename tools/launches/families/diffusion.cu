// A step of Jacobi's method: each inner cell becomes its neighbours' mean, and the boundary stays.
#include "common.cuh"

__device__ bool is_inner(int i, int n) { return i > 0 && i < n - 1; }

__global__ void relax_plate(float* out, const float* x, int rows, int columns) {
  const int row = thread_index(), column = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || column >= columns) return;
  const int i = row * columns + column;
  if (is_inner(row, rows) && is_inner(column, columns))
    out[i] = 0.25f * (x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns]);
  else
    out[i] = x[i];
}

// The threads on a tile's edges also fetch its halo.
__global__ void relax_plate_tile(float* out, const float* x, int rows, int columns) {
  __shared__ float tile[18][34];
  const int column = thread_index(), row = blockIdx.y * 16 + threadIdx.y;
  const int u = threadIdx.y + 1, v = threadIdx.x + 1, i = row * columns + column;
  const bool exists = row < rows && column < columns;
  if (exists) {
    tile[u][v] = x[i];
    if (v == 1 && column > 0) tile[u][0] = x[i - 1];
    if (v == 32 && column < columns - 1) tile[u][33] = x[i + 1];
    if (u == 1 && row > 0) tile[0][v] = x[i - columns];
    if (u == 16 && row < rows - 1) tile[17][v] = x[i + columns];
  }
  __syncthreads();  // the tile is whole
  if (is_inner(row, rows) && is_inner(column, columns))
    out[i] = 0.25f * (tile[u][v - 1] + tile[u][v + 1] + tile[u - 1][v] + tile[u + 1][v]);
  else if (exists)
    out[i] = tile[u][v];
}

// The columns are a multiple of 4.
__global__ void relax_plate_quads(float* __restrict__ out, const float* __restrict__ x, int rows,
                                  int columns) {
  const int column = thread_index() * 4, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || column >= columns) return;
  const int i = row * columns + column;
  const float4 own = *quads(x + i);
  float4 next = own;
  if (is_inner(row, rows)) {
    const float4 up = *quads(x + i - columns), down = *quads(x + i + columns);
    if (column > 0) next.x = 0.25f * (x[i - 1] + own.y + up.x + down.x);
    next.y = 0.25f * (own.x + own.z + up.y + down.y);
    next.z = 0.25f * (own.y + own.w + up.z + down.z);
    if (column + 4 < columns) next.w = 0.25f * (own.z + x[i + 4] + up.w + down.w);
  }
  *quads(out + i) = next;
}

__device__ void relax_cell(float* out, const float* x, int layer, int row, int column, int depth,
                           int rows, int columns) {
  const int plane = rows * columns, i = layer * plane + row * columns + column;
  if (is_inner(layer, depth) && is_inner(row, rows) && is_inner(column, columns))
    out[i] =
        (x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] + x[i - plane] + x[i + plane]) / 6;
  else
    out[i] = x[i];
}

__global__ void relax_cubes(float* out, const float* x, int depth, int rows, int columns) {
  const int column = thread_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  const int layer = blockIdx.z * blockDim.z + threadIdx.z;
  if (layer < depth && row < rows && column < columns)
    relax_cell(out, x, layer, row, column, depth, rows, columns);
}

__global__ void relax_flat(float* out, const float* x, int depth, int rows, int columns) {
  for (int i = thread_index(); i < depth * rows * columns; i += thread_count())
    relax_cell(out, x, i / (rows * columns), i / columns % rows, i % columns, depth, rows, columns);
}

// A thread walks through a slab of layers, with the cells before and after in registers.
__global__ void relax_marching(float* __restrict__ out, const float* __restrict__ x, int depth,
                               int rows, int columns, int slab) {
  const int column = thread_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || column >= columns) return;
  const int plane = rows * columns, first = blockIdx.z * slab, end = min(first + slab, depth);
  const bool is_within = is_inner(row, rows) && is_inner(column, columns);
  int i = first * plane + row * columns + column;
  float before = first > 0 ? x[i - plane] : 0.0f, own = x[i];
  for (int layer = first; layer < end; layer++, i += plane) {
    const float after = layer + 1 < depth ? x[i + plane] : 0.0f;
    float next = own;
    if (is_within && is_inner(layer, depth))
      next = (x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] + before + after) * (1.0f / 6);
    out[i] = next;
    before = own;
    own = after;
  }
}

// Blocks of 32 by 16 overlap by their halos, whose threads only load.
__global__ void relax_marching_tile(float* out, const float* x, int depth, int rows, int columns) {
  __shared__ float tile[16][32];
  const int u = threadIdx.y, v = threadIdx.x, plane = rows * columns;
  const int row = blockIdx.y * 14 + u - 1, column = blockIdx.x * 30 + v - 1;
  const bool exists = row >= 0 && row < rows && column >= 0 && column < columns;
  const bool writes = exists && is_inner(u, 16) && is_inner(v, 32);
  const bool is_within = is_inner(row, rows) && is_inner(column, columns);
  int i = row * columns + column;
  float before = 0, own = exists ? x[i] : 0.0f;
  for (int layer = 0; layer < depth; layer++, i += plane) {
    const float after = exists && layer + 1 < depth ? x[i + plane] : 0.0f;
    tile[u][v] = own;
    __syncthreads();  // the layer is whole
    if (writes) {
      const float around = tile[u][v - 1] + tile[u][v + 1] + tile[u - 1][v] + tile[u + 1][v];
      out[i] = is_within && is_inner(layer, depth) ? (around + before + after) * (1.0f / 6) : own;
    }
    __syncthreads();  // all have read it
    before = own;
    own = after;
  }
}

__device__ void relax_poisson(double* out, const double* x, const double* source, int row,
                              int column, int rows, int columns) {
  const int i = row * columns + column;
  if (is_inner(row, rows) && is_inner(column, columns))
    out[i] = 0.25 * (x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] + source[i]);
  else
    out[i] = x[i];
}

__global__ void poisson_cells(double* out, const double* x, const double* source, int rows,
                              int columns) {
  const int column = thread_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && column < columns) relax_poisson(out, x, source, row, column, rows, columns);
}

__global__ void poisson_rows(double* out, const double* x, const double* source, int rows,
                             int columns) {
  for (int column = threadIdx.x; column < columns; column += blockDim.x)
    relax_poisson(out, x, source, blockIdx.x, column, rows, columns);
}

void plate_lanes_on_rows(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  relax_plate<<<dim3(parts(rows, 16), parts(columns, 16)), dim3(16, 16), 0, stream>>>(out, x, rows,
                                                                                      columns);
}

void plate_shared_halo(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  relax_plate_tile<<<dim3(parts(columns, 32), parts(rows, 16)), dim3(32, 16), 0, stream>>>(
      out, x, rows, columns);
}

void plate_quads(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  relax_plate_quads<<<dim3(parts(columns, 256), parts(rows, 4)), dim3(64, 4), 0, stream>>>(
      out, x, rows, columns);
}

void volume_cubes(float* out, const float* x, int depth, int rows, int columns,
                  cudaStream_t stream) {
  const dim3 grid(parts(columns, 8), parts(rows, 8), parts(depth, 8));
  relax_cubes<<<grid, dim3(8, 8, 8), 0, stream>>>(out, x, depth, rows, columns);
}

void volume_flat(float* out, const float* x, int depth, int rows, int columns,
                 cudaStream_t stream) {
  relax_flat<<<SMS * 2, 1024, 0, stream>>>(out, x, depth, rows, columns);
}

void volume_marching(float* out, const float* x, int depth, int rows, int columns,
                     cudaStream_t stream) {
  constexpr int SLAB = 25;
  const dim3 grid(parts(columns, 64), parts(rows, 4), parts(depth, SLAB));
  relax_marching<<<grid, dim3(64, 4), 0, stream>>>(out, x, depth, rows, columns, SLAB);
}

void volume_marching_shared(float* out, const float* x, int depth, int rows, int columns,
                            cudaStream_t stream) {
  relax_marching_tile<<<dim3(parts(columns, 30), parts(rows, 14)), dim3(32, 16), 0, stream>>>(
      out, x, depth, rows, columns);
}

void poisson_per_cell(double* out, const double* x, const double* source, int rows, int columns,
                      cudaStream_t stream) {
  poisson_cells<<<dim3(parts(columns, 32), parts(rows, 8)), dim3(32, 8), 0, stream>>>(
      out, x, source, rows, columns);
}

void poisson_block_per_row(double* out, const double* x, const double* source, int rows,
                           int columns, cudaStream_t stream) {
  poisson_rows<<<rows, 128, 0, stream>>>(out, x, source, rows, columns);
}
