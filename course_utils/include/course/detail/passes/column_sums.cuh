// Adds up the shares of a parameter's gradient that other blocks have left, in a fixed order.
#pragma once

#include <course/detail/vector.cuh>
#include <course/slices.cuh>

namespace course::passes {

struct Shares {
  const float* values;  // [rows, columns]
  int rows, columns;

  // A block takes fewer columns where the rows are many, until there are enough blocks.
  __host__ __device__ int width() const {
    if (rows <= 16 || columns >= 1 << 17) return 1024;
    if (rows <= 32 || columns >= 1 << 15) return 128;
    return rows <= 128 || columns >= 1 << 13 ? 32 : rows <= 512 ? 8 : 2;
  }
  __host__ __device__ int blocks() const { return rows ? parts_of(columns, width()) : 0; }

  // A block of 256 threads calls it, and it calls store(column, sum).
  template <class Store>
  __device__ void add_up(int block, Store store) const {
    if (width() > 256) return add_up_few(block, store);
    __shared__ float partial[256];
    const int column = block * width() + threadIdx.x % width();
    float sum = 0.0f;
    const int step = 256 / width(), end = column < columns ? rows : 0;
    for (int first = threadIdx.x / width(); first < end; first += 8 * step) {
      auto share = [&](float, int k) {
        return first + k * step < end ? values[size_t(first + k * step) * columns + column] : 0.0f;
      };
      sum += Floats<8>{}.each(share).total();
    }
    for (int offset = width(); offset < 32; offset *= 2) {
      sum += __shfl_xor_sync(ALL_LANES, sum, offset);
    }
    partial[threadIdx.x] = sum;
    __syncthreads();  // all have written before any reads
    if (threadIdx.x >= width() || column >= columns) return;
    for (int i = threadIdx.x + max(width(), 32); i < 256; i += max(width(), 32)) sum += partial[i];
    store(column, sum);
  }

 private:
  template <class Store>
  __device__ void add_up_few(int block, Store store) const {
    const int first = block * width() + threadIdx.x;
    Floats<4> sums = {};
#pragma unroll 4
    for (int row = 0; row < rows; row++) {
      sums = sums.each([&](float sum, int k) {
        return sum + values[size_t(row) * columns + min(first + 256 * k, columns - 1)];
      });
    }
#pragma unroll
    for (int k = 0; k < 4; k++) {
      if (first + 256 * k < columns) store(first + 256 * k, sums.at[k]);
    }
  }
};

}  // namespace course::passes
