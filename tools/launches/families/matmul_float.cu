// a [M, K] times b [K, N] in float32, at any size.
#include "common.cuh"

template <bool LANES_ON_ROWS>
__global__ void multiply(float* out, const float* a, const float* b, int M, int N, int K) {
  const int x = thread_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
  const int row = LANES_ON_ROWS ? x : y, column = LANES_ON_ROWS ? y : x;
  if (row >= M || column >= N) return;
  float sum = 0.0f;
  for (int k = 0; k < K; k++) sum += a[row * K + k] * b[k * N + column];
  out[row * N + column] = sum;
}

// 16 by 16 threads each hold R by R outputs, and step through K by DEPTH.
template <int R, int DEPTH>
__global__ void __launch_bounds__(256)
    multiply_tiles(float* out, const float* a, const float* b, int M, int N, int K) {
  constexpr int TILE = 16 * R;
  __shared__ __align__(16) float a_tile[DEPTH][TILE + 4], b_tile[DEPTH][TILE];
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
  const int y = threadIdx.x / 16 * R, x = threadIdx.x % 16 * R;
  float sums[R][R] = {};
  for (int first = 0; first < K; first += DEPTH) {
#pragma unroll
    for (int pass = 0; pass < TILE * DEPTH / 256; pass++) {
      const int i = pass * 256 + threadIdx.x;
      const int row = top + i / DEPTH, ka = first + i % DEPTH, kb = first + i / TILE,
                column = left + i % TILE;
      a_tile[i % DEPTH][i / DEPTH] = row < M && ka < K ? a[row * K + ka] : 0.0f;
      b_tile[i / TILE][i % TILE] = kb < K && column < N ? b[kb * N + column] : 0.0f;
    }
    __syncthreads();  // the tiles are whole
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      for (int i = 0; i < R; i++) {
        for (int j = 0; j < R; j++) sums[i][j] += a_tile[k][y + i] * b_tile[k][x + j];
      }
    }
    __syncthreads();  // all have read them
  }
#pragma unroll
  for (int i = 0; i < R; i++) {
    for (int j = 0; j < R; j++) {
      if (top + y + i < M && left + x + j < N) out[(top + y + i) * N + left + x + j] = sums[i][j];
    }
  }
}

void uncoalesced(float* out, const float* a, const float* b, int M, int N, int K,
                 cudaStream_t stream) {
  multiply<true><<<dim3(parts(M, 32), parts(N, 8)), dim3(32, 8), 0, stream>>>(out, a, b, M, N, K);
}

void naive(float* out, const float* a, const float* b, int M, int N, int K, cudaStream_t stream) {
  multiply<false><<<dim3(parts(N, 32), parts(M, 8)), dim3(32, 8), 0, stream>>>(out, a, b, M, N, K);
}

void shared_tiles(float* out, const float* a, const float* b, int M, int N, int K,
                  cudaStream_t stream) {
  multiply_tiles<1, 16><<<dim3(parts(N, 16), parts(M, 16)), 256, 0, stream>>>(out, a, b, M, N, K);
}

void registers_4x4(float* out, const float* a, const float* b, int M, int N, int K,
                   cudaStream_t stream) {
  multiply_tiles<4, 16><<<dim3(parts(N, 64), parts(M, 64)), 256, 0, stream>>>(out, a, b, M, N, K);
}

void registers_8x8(float* out, const float* a, const float* b, int M, int N, int K,
                   cudaStream_t stream) {
  multiply_tiles<8, 8><<<dim3(parts(N, 128), parts(M, 128)), 256, 0, stream>>>(out, a, b, M, N, K);
}
