// A square sparse matrix, as CSR or ELL, times x [rows] or [rows, width].
#include "common.cuh"

template <class Team>
__global__ void csr_rows(float* out, const int* starts, const int* columns, const float* values,
                         const float* x, int rows) {
  const int row = Team::row();
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row] + Team::rank(); i < starts[row + 1]; i += Team::size())
    sum += values[i] * x[columns[i]];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[row] = sum;
}

// Eight lanes suit short rows. Those past the last row stay for the shuffles.
__global__ void csr_octets(float* __restrict__ out, const int* __restrict__ starts,
                           const int* __restrict__ columns, const float* __restrict__ values,
                           const float* __restrict__ x, int rows) {
  const int row = thread_index() / 8, rank = threadIdx.x % 8;
  float sum = 0;
  if (row < rows) {
    const int end = starts[row + 1];
    for (int i = starts[row] + rank; i < end; i += 8) sum += values[i] * x[columns[i]];
  }
  for (int offset = 4; offset > 0; offset /= 2) sum += __shfl_down_sync(ALL_LANES, sum, offset, 8);
  if (row < rows && rank == 0) out[row] = sum;
}

__global__ void narrow_rows(float* out, const int* starts, const int* columns, const float* values,
                            const float* x, int rows, int width) {
  const int row = thread_index();
  if (row >= rows) return;
  for (int c = 0; c < width; c++) {
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++)
      sum += values[i] * x[columns[i] * width + c];
    out[row * width + c] = sum;
  }
}

// A block is as wide as x.
__global__ void narrow_outputs(float* out, const int* starts, const int* columns,
                               const float* values, const float* x, int rows, int width) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y, c = threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i] * width + c];
  out[row * width + c] = sum;
}

// A thread has four neighbouring outputs, and a row has `groups` such threads.
__global__ void narrow_groups(float* __restrict__ out, const int* __restrict__ starts,
                              const int* __restrict__ columns, const float* __restrict__ values,
                              const float* __restrict__ x, int rows, int groups) {
  const int row = thread_index() / groups, group = thread_index() % groups;
  if (row >= rows) return;
  const int end = starts[row + 1];
  float4 sum = {};
#pragma unroll 4
  for (int i = starts[row]; i < end; i++) {
    const float value = values[i];
    const float4 other = quads(x)[columns[i] * groups + group];
    sum.x += value * other.x;
    sum.y += value * other.y;
    sum.z += value * other.z;
    sum.w += value * other.w;
  }
  quads(out)[thread_index()] = sum;
}

__global__ void ell_rows(float* out, const int* columns, const float* values, const float* x,
                         int rows, int slots) {
  const int row = thread_index();
  if (row >= rows) return;
  float sum = 0;
  for (int slot = 0; slot < slots; slot++) {
    const int column = columns[slot * rows + row];
    if (column >= 0) sum += values[slot * rows + row] * x[column];
  }
  out[row] = sum;
}

__global__ void ell_entries(float* out, const int* columns, const float* values, const float* x,
                            int rows) {
  const int row = thread_index(), i = blockIdx.y * rows + row;
  if (row < rows && columns[i] >= 0) atomicAdd(out + row, values[i] * x[columns[i]]);
}

void csr_thread_per_row(float* out, const int* starts, const int* columns, const float* values,
                        const float* x, int rows, cudaStream_t stream) {
  csr_rows<Thread><<<parts(rows, 256), 256, 0, stream>>>(out, starts, columns, values, x, rows);
}

void csr_eight_lanes(float* out, const int* starts, const int* columns, const float* values,
                     const float* x, int rows, cudaStream_t stream) {
  csr_octets<<<parts(rows, 16), 128, 0, stream>>>(out, starts, columns, values, x, rows);
}

void csr_warp_per_row(float* out, const int* starts, const int* columns, const float* values,
                      const float* x, int rows, cudaStream_t stream) {
  csr_rows<Warp><<<parts(rows, 8), 256, 0, stream>>>(out, starts, columns, values, x, rows);
}

void csr_block_per_row(float* out, const int* starts, const int* columns, const float* values,
                       const float* x, int rows, cudaStream_t stream) {
  csr_rows<Block><<<rows, 64, 0, stream>>>(out, starts, columns, values, x, rows);
}

void narrow_thread_per_row(float* out, const int* starts, const int* columns, const float* values,
                           const float* x, int rows, int width, cudaStream_t stream) {
  narrow_rows<<<parts(rows, 128), 128, 0, stream>>>(out, starts, columns, values, x, rows, width);
}

void narrow_thread_per_output(float* out, const int* starts, const int* columns,
                              const float* values, const float* x, int rows, int width,
                              cudaStream_t stream) {
  narrow_outputs<<<parts(rows, 8), dim3(width, 8), 0, stream>>>(out, starts, columns, values, x,
                                                                rows, width);
}

// The width is a multiple of 4.
void narrow_quads(float* out, const int* starts, const int* columns, const float* values,
                  const float* x, int rows, int width, cudaStream_t stream) {
  narrow_groups<<<parts(rows * width / 4, 128), 128, 0, stream>>>(out, starts, columns, values, x,
                                                                  rows, width / 4);
}

void ell_thread_per_row(float* out, const int* columns, const float* values, const float* x,
                        int rows, int slots, cudaStream_t stream) {
  ell_rows<<<parts(rows, 192), 192, 0, stream>>>(out, columns, values, x, rows, slots);
}

void ell_atomic_per_entry(float* out, const int* columns, const float* values, const float* x,
                          int rows, int slots, cudaStream_t stream) {
  ell_entries<<<dim3(parts(rows, 256), slots), 256, 0, stream>>>(out, columns, values, x, rows);
}
