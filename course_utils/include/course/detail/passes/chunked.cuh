// The layout in which Hopper's products take activations: [sequences, chunks, length] rows of 128
// bytes of channels. A row's vectors are swizzled as wgmma wants them, so any run of rows is one
// bulk copy.
#pragma once

#include <algorithm>
#include <course/detail/passes/numbers.cuh>
#include <course/detail/scratch.cuh>
#include <course/slices.cuh>

#ifndef JOINED
#define JOINED false
#endif

namespace course::passes {

// Each sample is a sequence. Or they are JOINED into one, so that a tile need not end with a
// sample, and each is followed by as many zeros as a tap can reach.
struct Batch {
  int N, L;
  int reach = 0;  // the largest shift of a tap that reads more than padding

  static Batch convolved(int N, int L, int K, int dilation) {
    int reach = (K - 1) * dilation / 2;
    while (reach >= L) reach = std::max(reach - dilation, 0);
    return {N, L, reach};
  }

  // An even length stays even, for the epilogue's pairs. It is never more than L.
  __host__ __device__ int gap() const { return JOINED ? reach + (reach & ~L & 1) : 0; }
  __host__ __device__ int pitch() const { return L + gap(); }
  __host__ __device__ int sequences() const { return JOINED ? 1 : N; }
  __host__ __device__ int length() const { return JOINED ? N * pitch() : L; }
};

struct Row {
  Packet vectors[8];

  __device__ Packet& at(int row, int vector) { return vectors[vector ^ row & 7]; }
};

struct Chunked {
  Row* rows;
  Batch batch;
  int vectors;  // of a position: half chunks, with zeros beyond the last channel

  __host__ __device__ Chunked(void* rows, int C, Batch batch, int number_bytes)
      : rows(static_cast<Row*>(rows)), batch(batch), vectors(parts_of(C * number_bytes, 64) * 4) {}

  __host__ __device__ int chunks() const { return parts_of(vectors, 8); }
  __host__ __device__ size_t size() const {
    return size_t(batch.sequences()) * chunks() * batch.length();
  }
  __device__ Row* plane(int sequence, int chunk) const {
    return rows + (size_t(sequence) * chunks() + chunk) * batch.length();
  }

  void take(Scratch& scratch) { scratch.take(rows, size()); }

  // As T, of which `float` is TF32. A sample's first positions also fill its gap.
  template <class T, int WIDTH>
  __device__ void store(int sample, int position, unsigned channel, Floats<WIDTH> values) const {
    constexpr int PER_VECTOR = 16 / sizeof(T);
    if (sizeof(T) == 4) values = values.each([](float value, int) { return operand(value); });
    Row* own = plane(JOINED ? 0 : sample, channel / PER_VECTOR / 8);
    auto at = [&](int row) -> Vector<T, WIDTH>& {
      Packet& vector = own[row].at(row, channel / PER_VECTOR % 8);
      return reinterpret_cast<Vector<T, WIDTH>*>(&vector)[channel % PER_VECTOR / WIDTH];
    };
    const int row = JOINED ? sample * batch.pitch() + position : position;
    at(row).store(values);
    if (JOINED && position < batch.gap()) at(row + batch.L) = {};
  }
};

}  // namespace course::passes
