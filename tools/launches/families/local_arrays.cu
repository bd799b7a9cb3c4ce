// A thread keeps a small array for its column, in local memory, registers or elsewhere.
#include "common.cuh"

constexpr int TOP = 8, BINS = 32, THREADS = 128;

template <bool IS_SHARED>
__global__ void top_by_insertion(float* out, const float* x, int rows, int columns) {
  __shared__ float shared[TOP * THREADS];
  float local[TOP];
  const auto best = [&](int k) -> float& {
    return IS_SHARED ? shared[k * THREADS + threadIdx.x] : local[k];
  };
  const int column = thread_index();
  if (column >= columns) return;
  for (int k = 0; k < TOP; k++) best(k) = -INFINITY;
  for (int r = 0; r < rows; r++) {
    const float v = x[r * columns + column];
    if (v <= best(TOP - 1)) continue;
    int k = TOP - 1;
#pragma unroll 1
    for (; k > 0 && best(k - 1) < v; k--) best(k) = best(k - 1);
    best(k) = v;
  }
  for (int k = 0; k < TOP; k++) out[k * columns + column] = best(k);
}

__global__ void top_by_exchanges(float* out, const float* x, int rows, int columns) {
  const int column = thread_index();
  if (column >= columns) return;
  float best[TOP];
  for (int k = 0; k < TOP; k++) best[k] = -INFINITY;
  for (int r = 0; r < rows; r++) {
    float v = x[r * columns + column];
#pragma unroll
    for (int k = 0; k < TOP; k++) {
      const float larger = fmaxf(v, best[k]);
      v = fminf(v, best[k]);
      best[k] = larger;
    }
  }
  for (int k = 0; k < TOP; k++) out[k * columns + column] = best[k];
}

void top_local(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  top_by_insertion<false><<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}

void top_shared(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  top_by_insertion<true><<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}

void top_registers(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  top_by_exchanges<<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}

enum class Place { LOCAL, REGISTERS, SHARED, GLOBAL };

template <Place PLACE>
__global__ void tally(int* out, const int* x, int rows, int columns) {
  __shared__ int shared[BINS * THREADS];
  int own[BINS];
  const int column = thread_index();
  if (column >= columns) return;
  const auto count = [&](int bin) -> int& {
    if (PLACE == Place::GLOBAL) return out[bin * columns + column];
    return PLACE == Place::SHARED ? shared[bin * THREADS + threadIdx.x] : own[bin];
  };
  for (int bin = 0; bin < BINS; bin++) count(bin) = 0;
  for (int r = 0; r < rows; r++) {
    const int v = x[r * columns + column];
    if (PLACE == Place::REGISTERS) {
#pragma unroll
      for (int bin = 0; bin < BINS; bin++) count(bin) += v == bin;
    } else {
      count(v)++;
    }
  }
  if (PLACE == Place::GLOBAL) return;
  for (int bin = 0; bin < BINS; bin++) out[bin * columns + column] = count(bin);
}

void tally_local(int* out, const int* x, int rows, int columns, cudaStream_t stream) {
  tally<Place::LOCAL><<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}

void tally_registers(int* out, const int* x, int rows, int columns, cudaStream_t stream) {
  tally<Place::REGISTERS><<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}

void tally_shared(int* out, const int* x, int rows, int columns, cudaStream_t stream) {
  tally<Place::SHARED><<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}

void tally_global(int* out, const int* x, int rows, int columns, cudaStream_t stream) {
  tally<Place::GLOBAL><<<parts(columns, THREADS), THREADS, 0, stream>>>(out, x, rows, columns);
}
