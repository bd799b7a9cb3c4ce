// x [N, K] in float16 times its transpose. N and K are multiples of 64.
#include <mma.h>

#include <course/ptx.cuh>

#include "common.cuh"

namespace wmma = nvcuda::wmma;
using course::Packet;
using SumFragment = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

// The products of 16 rows with 16 others, over the columns from `first` to `end`.
__device__ void sum_products(SumFragment& sums, const __half* x, int top, int left, int K,
                             int first, int end, int step) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> rows;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> columns;
  wmma::fill_fragment(sums, 0.0f);
  for (int k = first; k < end; k += step) {
    wmma::load_matrix_sync(rows, x + top * K + k, K);
    wmma::load_matrix_sync(columns, x + left * K + k, K);
    wmma::mma_sync(sums, rows, columns, sums);
  }
}

// With IS_MIRRORED, the warps above the diagonal leave, and those below it store twice.
template <bool IS_MIRRORED>
__global__ void gram_fragments(float* out, const __half* x, int N, int K) {
  const int top = blockIdx.y * 16, left = Warp::row() * 16;
  if (IS_MIRRORED && left > top) return;
  SumFragment sums;
  sum_products(sums, x, top, left, K, 0, K, 16);
  wmma::store_matrix_sync(out + top * N + left, sums, N, wmma::mem_row_major);
  if (IS_MIRRORED && left < top)
    wmma::store_matrix_sync(out + left * N + top, sums, N, wmma::mem_col_major);
}

// A block is one warp, and adds its share of the columns to the output.
__global__ void gram_fragments_split(float* out, const __half* x, int N, int K, int share) {
  __shared__ __align__(32) float partial[256];
  const int top = blockIdx.y * 16, left = blockIdx.x * 16, first = blockIdx.z * share;
  SumFragment sums;
  sum_products(sums, x, top, left, K, first, min(first + share, K), 16);
  wmma::store_matrix_sync(partial, sums, 16, wmma::mem_row_major);
  __syncwarp();  // the fragment is whole
  for (int i = threadIdx.x; i < 256; i += 32)
    atomicAdd(out + (top + i / 16) * N + left + i % 16, partial[i]);
}

// Eight warps take turns at the columns, and add their fragments in shared memory.
__global__ void gram_shared_sum(float* out, const __half* x, int N, int K) {
  __shared__ __align__(32) float partial[8][256];
  const int top = blockIdx.y * 16, left = blockIdx.x * 16, t = threadIdx.x;
  SumFragment sums;
  sum_products(sums, x, top, left, K, t / 32 * 16, K, 128);
  wmma::store_matrix_sync(partial[t / 32], sums, 16, wmma::mem_row_major);
  __syncthreads();  // every warp has stored
  float sum = 0;
  for (int warp = 0; warp < 8; warp++) sum += partial[warp][t];
  out[(top + t / 16) * N + left + t % 16] = sum;
}

enum class Cover { WHOLE, LOWER, SPLIT };

// Four warps have 32 by 32 outputs each, and cp.async fetches the next 64 columns meanwhile.
template <Cover COVER>
__global__ void __launch_bounds__(128)
    gram_tiles(float* out, const __half* x, int N, int K, int share) {
  __shared__ Packet tiles[2][128][9];  // the rows at top, then those at left
  const int top = blockIdx.y * 64, left = blockIdx.x * 64, lane = Warp::rank();
  if (COVER == Cover::LOWER && left > top) return;
  const int down = threadIdx.x / 64 * 32, across = threadIdx.x / 32 % 2 * 32;
  const int first = blockIdx.z * share, steps = min(share, K - first) / 64;
  const auto fetch = [&](int step) {
#pragma unroll
    for (int pass = 0; pass < 8; pass++) {
      const int row = pass * 16 + threadIdx.x / 8, part = threadIdx.x % 8;
      const __half* line = x + (pass < 4 ? top + row : left + row - 64) * K + first + step * 64;
      course::copy_async(&tiles[step % 2][row][part], reinterpret_cast<const Packet*>(line) + part);
    }
  };
  float c[2][4][4] = {};
  fetch(0);
  course::commit_copies();
  for (int step = 0; step < steps; step++) {
    if (step + 1 < steps) fetch(step + 1);
    course::commit_copies();
    course::wait_for_copies<1>();
    __syncthreads();  // this step's tiles are whole
    const auto& tile = tiles[step % 2];
#pragma unroll
    for (int k = 0; k < 8; k += 2) {
      unsigned rows[2][4], columns[2][4];
      for (int i = 0; i < 2; i++) {
        course::load_matrices(rows[i], &tile[down + 16 * i + lane % 16][k + lane / 16]);
        course::load_matrices(columns[i], &tile[64 + across + 16 * i + lane % 16][k + lane / 16]);
      }
#pragma unroll
      for (int j = 0; j < 4; j++) {
        for (int i = 0; i < 2; i++)
          course::mma_f16(c[i][j], rows[i], columns[j / 2][j % 2], columns[j / 2][j % 2 + 2]);
      }
    }
    __syncthreads();  // all have read them
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
      const int row = top + down + 8 * i + lane / 4, column = left + across + 8 * j + lane % 4 * 2;
      const float2 pair = {c[i / 2][j][i % 2 * 2], c[i / 2][j][i % 2 * 2 + 1]};
      if (COVER == Cover::SPLIT) {
        atomicAdd(out + row * N + column, pair.x);
        atomicAdd(out + row * N + column + 1, pair.y);
      } else {
        *reinterpret_cast<float2*>(out + row * N + column) = pair;
      }
      if (COVER == Cover::LOWER && left < top) {
        out[column * N + row] = pair.x;
        out[(column + 1) * N + row] = pair.y;
      }
    }
  }
}

void warp_per_fragment(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  gram_fragments<false><<<dim3(N / 64, N / 16), 128, 0, stream>>>(out, x, N, K);
}

void lower_fragments(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  gram_fragments<true><<<dim3(N / 32, N / 16), 64, 0, stream>>>(out, x, N, K);
}

void fragments_split(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  constexpr int SHARE = 1024;
  gram_fragments_split<<<dim3(N / 16, N / 16, parts(K, SHARE)), 32, 0, stream>>>(out, x, N, K,
                                                                                 SHARE);
}

void warps_share_k(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  gram_shared_sum<<<dim3(N / 16, N / 16), 256, 0, stream>>>(out, x, N, K);
}

void whole_tiles(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  gram_tiles<Cover::WHOLE><<<dim3(N / 64, N / 64), 128, 0, stream>>>(out, x, N, K, K);
}

void lower_tiles(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  gram_tiles<Cover::LOWER><<<dim3(N / 64, N / 64), 128, 0, stream>>>(out, x, N, K, K);
}

void tiles_split(float* out, const __half* x, int N, int K, cudaStream_t stream) {
  constexpr int SHARE = 512;
  gram_tiles<Cover::SPLIT>
      <<<dim3(N / 64, N / 64, parts(K, SHARE)), 128, 0, stream>>>(out, x, N, K, SHARE);
}
