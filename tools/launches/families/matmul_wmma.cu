// a [M, K] times b [K, N] in float16, by wmma. M and N are multiples of 128, and K of 32.
#include <mma.h>

#include <course/ptx.cuh>

#include "common.cuh"

namespace wmma = nvcuda::wmma;
using course::Packet;

// A warp's R by R fragments of the output.
template <int R>
struct Sums {
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c[R][R];

  __device__ Sums() {
#pragma unroll
    for (int i = 0; i < R * R; i++) wmma::fill_fragment(c[i / R][i % R], 0.0f);
  }

  __device__ void add(const __half* a, int a_pitch, const __half* b, int b_pitch) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> rows[R];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> columns[R];
#pragma unroll
    for (int i = 0; i < R; i++) {
      wmma::load_matrix_sync(rows[i], a + 16 * i * a_pitch, a_pitch);
      wmma::load_matrix_sync(columns[i], b + 16 * i, b_pitch);
    }
#pragma unroll
    for (int i = 0; i < R * R; i++)
      wmma::mma_sync(c[i / R][i % R], rows[i / R], columns[i % R], c[i / R][i % R]);
  }

  __device__ void store(float* out, int N) {
#pragma unroll
    for (int i = 0; i < R * R; i++)
      wmma::store_matrix_sync(out + i / R * 16 * N + i % R * 16, c[i / R][i % R], N,
                              wmma::mem_row_major);
  }
};

// A block is 2 by 2 warps, here and below.
template <int R>
__global__ void multiply_direct(float* out, const __half* a, const __half* b, int M, int N, int K) {
  const int top = (blockIdx.y * 2 + threadIdx.x / 64) * 16 * R;
  const int left = (blockIdx.x * 2 + threadIdx.x / 32 % 2) * 16 * R;
  Sums<R> sums;
  for (int k = 0; k < K; k += 16) sums.add(a + top * K + k, K, b + k * N + left, N);
  sums.store(out + top * N + left, N);
}

// With two stages, cp.async fetches the next tiles during this step's products.
template <int R, int PAD, int STAGES>
__global__ void __launch_bounds__(128)
    multiply_tiles(float* out, const __half* a, const __half* b, int M, int N, int K) {
  constexpr int TILE = 32 * R;
  __shared__ __align__(32) __half a_tile[STAGES][TILE][32 + PAD], b_tile[STAGES][32][TILE + PAD];
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
  const int y = threadIdx.x / 64 * 16 * R, x = threadIdx.x / 32 % 2 * 16 * R;
  const auto copy = [](__half* to, const __half* from) {
    if (STAGES == 2)
      course::copy_async(reinterpret_cast<Packet*>(to), reinterpret_cast<const Packet*>(from));
    else
      *quads(to) = *quads(from);
  };
  const auto fetch = [&](int step) {
#pragma unroll
    for (int pass = 0; pass < R; pass++) {
      const int i = (pass * 128 + threadIdx.x) * 8, stage = step % STAGES;
      copy(&a_tile[stage][i / 32][i % 32], a + (top + i / 32) * K + step * 32 + i % 32);
      copy(&b_tile[stage][i / TILE][i % TILE], b + (step * 32 + i / TILE) * N + left + i % TILE);
    }
  };
  Sums<R> sums;
  if (STAGES == 2) {
    fetch(0);
    course::commit_copies();
  }
  for (int step = 0; step < K / 32; step++) {
    if (step + STAGES - 1 < K / 32) fetch(step + STAGES - 1);
    if (STAGES == 2) {
      course::commit_copies();
      course::wait_for_copies<1>();
    }
    __syncthreads();  // this step's tiles are whole
    for (int k = 0; k < 32; k += 16)
      sums.add(&a_tile[step % STAGES][y][k], 32 + PAD, &b_tile[step % STAGES][k][x], TILE + PAD);
    __syncthreads();  // all have read them
  }
  sums.store(out + (top + y) * N + left + x, N);
}

void global_1x1(float* out, const __half* a, const __half* b, int M, int N, int K,
                cudaStream_t stream) {
  multiply_direct<1><<<dim3(N / 32, M / 32), 128, 0, stream>>>(out, a, b, M, N, K);
}

void global_4x4(float* out, const __half* a, const __half* b, int M, int N, int K,
                cudaStream_t stream) {
  multiply_direct<4><<<dim3(N / 128, M / 128), 128, 0, stream>>>(out, a, b, M, N, K);
}

void shared_unpadded(float* out, const __half* a, const __half* b, int M, int N, int K,
                     cudaStream_t stream) {
  multiply_tiles<2, 0, 1><<<dim3(N / 64, M / 64), 128, 0, stream>>>(out, a, b, M, N, K);
}

void shared_padded(float* out, const __half* a, const __half* b, int M, int N, int K,
                   cudaStream_t stream) {
  multiply_tiles<2, 8, 1><<<dim3(N / 64, M / 64), 128, 0, stream>>>(out, a, b, M, N, K);
}

void double_buffered(float* out, const __half* a, const __half* b, int M, int N, int K,
                     cudaStream_t stream) {
  multiply_tiles<4, 8, 2><<<dim3(N / 128, M / 128), 128, 0, stream>>>(out, a, b, M, N, K);
}
