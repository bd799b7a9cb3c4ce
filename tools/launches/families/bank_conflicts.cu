// Work that is done from shared memory, in layouts that do and do not conflict.
#include "common.cuh"

// A thread sums its row's circular autocorrelations. A row has 32 values.
template <int PITCH>
__global__ void correlate(float* out, const float* x, int rows, int lags) {
  __shared__ float tile[128 * PITCH];
  const int first = blockIdx.x * 128, count = min(128, rows - first);
  for (int i = threadIdx.x; i < count * 32; i += 128)
    tile[i / 32 * PITCH + i % 32] = x[first * 32 + i];
  __syncthreads();  // a row was loaded by a whole warp
  if (threadIdx.x >= count) return;
  const float* row = tile + threadIdx.x * PITCH;
  float sum = 0.0f;
  for (int lag = 0; lag < lags; lag++) {
    for (int j = 0; j < 32; j++) sum += row[j] * row[(j + lag) & 31];
  }
  out[first + threadIdx.x] = sum;
}

void pitch_32(float* out, const float* x, int rows, int lags, cudaStream_t stream) {
  correlate<32><<<parts(rows, 128), 128, 0, stream>>>(out, x, rows, lags);
}

void pitch_33(float* out, const float* x, int rows, int lags, cudaStream_t stream) {
  correlate<33><<<parts(rows, 128), 128, 0, stream>>>(out, x, rows, lags);
}

void pitch_34(float* out, const float* x, int rows, int lags, cudaStream_t stream) {
  correlate<34><<<parts(rows, 128), 128, 0, stream>>>(out, x, rows, lags);
}

void pitch_40(float* out, const float* x, int rows, int lags, cudaStream_t stream) {
  correlate<40><<<parts(rows, 128), 128, 0, stream>>>(out, x, rows, lags);
}

// Each value goes repeatedly through a table of 256. With 32 copies, a lane has a bank to itself.
template <int COPIES>
__global__ void substitute_shared(int* out, const int* x, const int* table, int n, int rounds) {
  __shared__ int copies[256 * COPIES];
  for (int i = threadIdx.x; i < 256 * COPIES; i += blockDim.x) copies[i] = table[i / COPIES];
  __syncthreads();  // the table is whole
  for (int i = thread_index(); i < n; i += thread_count()) {
    int state = x[i];
    for (int r = 0; r < rounds; r++)
      state = copies[((state + r) & 255) * COPIES + threadIdx.x % COPIES];
    out[i] = state;
  }
}

__global__ void substitute_global(int* out, const int* x, const int* table, int n, int rounds) {
  const int i = thread_index();
  if (i >= n) return;
  int state = x[i];
  for (int r = 0; r < rounds; r++) state = table[(state + r) & 255];
  out[i] = state;
}

void shared_table(int* out, const int* x, const int* table, int n, int rounds,
                  cudaStream_t stream) {
  substitute_shared<1><<<SMS * 4, 512, 0, stream>>>(out, x, table, n, rounds);
}

void table_per_lane(int* out, const int* x, const int* table, int n, int rounds,
                    cudaStream_t stream) {
  substitute_shared<32><<<SMS * 4, 512, 0, stream>>>(out, x, table, n, rounds);
}

void global_table(int* out, const int* x, const int* table, int n, int rounds,
                  cudaStream_t stream) {
  substitute_global<<<parts(n, 256), 256, 0, stream>>>(out, x, table, n, rounds);
}
