// The layout in which Hopper's products take activations: [N, chunks, L] rows of 128 bytes of
// channels. A row's vectors are swizzled as wgmma wants them, so any run of rows is one bulk copy.
#pragma once

#include <course/detail/passes/numbers.cuh>
#include <course/detail/scratch.cuh>
#include <course/slices.cuh>

namespace course::passes {

struct Row {
  Packet vectors[8];

  __device__ Packet& at(int row, int vector) { return vectors[vector ^ row & 7]; }
};

struct Chunked {
  Row* rows;
  int L, vectors;  // of a position: half chunks, with zeros beyond the last channel

  __host__ __device__ Chunked(void* rows, int C, int L, int number_bytes)
      : rows(static_cast<Row*>(rows)), L(L), vectors(parts_of(C * number_bytes, 64) * 4) {}

  __host__ __device__ int chunks() const { return parts_of(vectors, 8); }
  __device__ Row* plane(int sample, int chunk) const {
    return rows + (size_t(sample) * chunks() + chunk) * L;
  }

  void take(Scratch& scratch, int N) { scratch.take(rows, size_t(N) * chunks() * L); }

  // As T, of which `float` is TF32.
  template <class T, int WIDTH>
  __device__ void store(int sample, int position, unsigned channel, Floats<WIDTH> values) const {
    constexpr int PER_VECTOR = 16 / sizeof(T);
    if (sizeof(T) == 4) values = values.each([](float value, int) { return operand(value); });
    Packet& vector =
        plane(sample, channel / PER_VECTOR / 8)[position].at(position, channel / PER_VECTOR % 8);
    reinterpret_cast<Vector<T, WIDTH>*>(&vector)[channel % PER_VECTOR / WIDTH].store(values);
  }
};

}  // namespace course::passes
