// a [batch, M, K] times b [batch, K, N], summed in float32. M, N and K are multiples of 16.
// The kernels with tiles of 64 by 64 need M and N to be multiples of 64, and K of 32.
#include <cuda_bf16.h>
#include <mma.h>

#include <course/ptx.cuh>

#include "common.cuh"

namespace wmma = nvcuda::wmma;
using RowFragment = wmma::fragment<wmma::matrix_a, 16, 16, 16, __nv_bfloat16, wmma::row_major>;
using ColumnFragment = wmma::fragment<wmma::matrix_b, 16, 16, 16, __nv_bfloat16, wmma::row_major>;
using SumFragment = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

template <class T>
__device__ void select_product(int i, float*& out, const T*& a, const T*& b, int M, int N, int K) {
  out += i * M * N;
  a += i * M * K;
  b += i * K * N;
}

__global__ void multiply_naive(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int M,
                               int N, int K) {
  select_product(blockIdx.z, out, a, b, M, N, K);
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = thread_index();
  if (row >= M || column >= N) return;
  float sum = 0;
  for (int k = 0; k < K; k++)
    sum += __bfloat162float(a[row * K + k]) * __bfloat162float(b[k * N + column]);
  out[row * N + column] = sum;
}

__global__ void multiply_shared(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int M,
                                int N, int K) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  select_product(blockIdx.z, out, a, b, M, N, K);
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = thread_index();
  float sum = 0;
  for (int first = 0; first < K; first += 16) {
    a_tile[y][x] = __bfloat162float(a[row * K + first + x]);
    b_tile[y][x] = __bfloat162float(b[(first + y) * N + column]);
    __syncthreads();  // the tiles are whole
    for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();  // all have read them
  }
  out[row * N + column] = sum;
}

// Both factors fit in shared memory.
__global__ void multiply_whole(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int M,
                               int N, int K) {
  extern __shared__ float factors[];
  float *left = factors, *right = factors + M * K;
  select_product(blockIdx.x, out, a, b, M, N, K);
  for (int i = threadIdx.x; i < M * K; i += blockDim.x) left[i] = __bfloat162float(a[i]);
  for (int i = threadIdx.x; i < K * N; i += blockDim.x) right[i] = __bfloat162float(b[i]);
  __syncthreads();  // the factors are whole
  for (int i = threadIdx.x; i < M * N; i += blockDim.x) {
    float sum = 0;
    for (int k = 0; k < K; k++) sum += left[i / N * K + k] * right[k * N + i % N];
    out[i] = sum;
  }
}

__global__ void multiply_fragments(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b,
                                   int batch, int M, int N, int K) {
  const int across = N / 16, each = M / 16 * across, warp = Warp::row();
  if (warp >= batch * each) return;
  select_product(warp / each, out, a, b, M, N, K);
  const int top = warp % each / across * 16, left = warp % across * 16;
  RowFragment rows;
  ColumnFragment columns;
  SumFragment sums;
  wmma::fill_fragment(sums, 0.0f);
  for (int k = 0; k < K; k += 16) {
    wmma::load_matrix_sync(rows, a + top * K + k, K);
    wmma::load_matrix_sync(columns, b + k * N + left, N);
    wmma::mma_sync(sums, rows, columns, sums);
  }
  wmma::store_matrix_sync(out + top * N + left, sums, N, wmma::mem_row_major);
}

// Four warps have 16 by 64 outputs each.
__global__ void __launch_bounds__(128)
    multiply_wmma_tiles(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int M, int N,
                        int K) {
  __shared__ __align__(32) __nv_bfloat16 a_tile[64][40], b_tile[32][72];
  select_product(blockIdx.z, out, a, b, M, N, K);
  const int top = blockIdx.y * 64, left = blockIdx.x * 64, y = threadIdx.x / 32 * 16;
  SumFragment sums[4];
#pragma unroll
  for (int j = 0; j < 4; j++) wmma::fill_fragment(sums[j], 0.0f);
  for (int first = 0; first < K; first += 32) {
#pragma unroll
    for (int pass = 0; pass < 2; pass++) {
      const int i = (pass * 128 + threadIdx.x) * 8;
      *quads(&a_tile[i / 32][i % 32]) = *quads(a + (top + i / 32) * K + first + i % 32);
      *quads(&b_tile[i / 64][i % 64]) = *quads(b + (first + i / 64) * N + left + i % 64);
    }
    __syncthreads();  // the tiles are whole
#pragma unroll
    for (int k = 0; k < 32; k += 16) {
      RowFragment rows;
      wmma::load_matrix_sync(rows, &a_tile[y][k], 40);
#pragma unroll
      for (int j = 0; j < 4; j++) {
        ColumnFragment columns;
        wmma::load_matrix_sync(columns, &b_tile[k][16 * j], 72);
        wmma::mma_sync(sums[j], rows, columns, sums[j]);
      }
    }
    __syncthreads();  // all have read them
  }
#pragma unroll
  for (int j = 0; j < 4; j++)
    wmma::store_matrix_sync(out + (top + y) * N + left + 16 * j, sums[j], N, wmma::mem_row_major);
}

// Without tensor cores: each of 256 threads has 4 by 4 outputs.
__global__ void multiply_registers(float* out, const float* a, const float* b, int M, int N,
                                   int K) {
  __shared__ __align__(16) float a_tile[64][20], b_tile[16][64];
  select_product(blockIdx.z, out, a, b, M, N, K);
  const int t = threadIdx.x, top = blockIdx.y * 64, left = blockIdx.x * 64;
  const int x = t % 16 * 4, y = t / 16 * 4;
  float4 sums[4] = {};
  for (int first = 0; first < K; first += 16) {
    quads(a_tile[t / 4])[t % 4] = quads(a + (top + t / 4) * K + first)[t % 4];
    *quads(&b_tile[t / 16][x]) = *quads(b + (first + t / 16) * N + left + x);
    __syncthreads();  // the tiles are whole
#pragma unroll
    for (int k = 0; k < 16; k++) {
      const float4 right = *quads(&b_tile[k][x]);
      for (int i = 0; i < 4; i++) {
        const float factor = a_tile[y + i][k];
        sums[i].x += factor * right.x;
        sums[i].y += factor * right.y;
        sums[i].z += factor * right.z;
        sums[i].w += factor * right.w;
      }
    }
    __syncthreads();  // all have read them
  }
  for (int i = 0; i < 4; i++) *quads(out + (top + y + i) * N + left + x) = sums[i];
}

// Adds 8 terms to a warp's 16 * R by 8 * C outputs.
template <int R, int C>
__device__ void add_tf32(float (&c)[R][C][4], const float* a, int a_pitch, const float* b,
                         int b_pitch) {
  const int g = Warp::rank() / 4, t = Warp::rank() % 4;
  unsigned rows[R][4];
#pragma unroll
  for (int i = 0; i < R; i++) {
    for (int w = 0; w < 4; w++)
      rows[i][w] = course::to_tf32(a[(16 * i + g + w % 2 * 8) * a_pitch + t + w / 2 * 4]);
  }
#pragma unroll
  for (int j = 0; j < C; j++) {
    const unsigned b0 = course::to_tf32(b[t * b_pitch + 8 * j + g]);
    const unsigned b1 = course::to_tf32(b[(t + 4) * b_pitch + 8 * j + g]);
    for (int i = 0; i < R; i++) course::mma_tf32(c[i][j], rows[i], b0, b1);
  }
}

template <int R, int C>
__device__ void store_sums(float* corner, const float (&c)[R][C][4], int N) {
#pragma unroll
  for (int i = 0; i < R; i++) {
    for (int j = 0; j < C; j++) {
      float* to = corner + (16 * i + Warp::rank() / 4) * N + 8 * j + Warp::rank() % 4 * 2;
      *reinterpret_cast<float2*>(to) = {c[i][j][0], c[i][j][1]};
      *reinterpret_cast<float2*>(to + 8 * N) = {c[i][j][2], c[i][j][3]};
    }
  }
}

// A block has one product, and its warps take turns at the patches of 16 by 16.
__global__ void multiply_tf32_direct(float* out, const float* a, const float* b, int M, int N,
                                     int K) {
  select_product(blockIdx.x, out, a, b, M, N, K);
  for (int patch = threadIdx.x / 32; patch < M * N / 256; patch += blockDim.x / 32) {
    const int top = patch / (N / 16) * 16, left = patch % (N / 16) * 16;
    float c[1][2][4] = {};
    for (int k = 0; k < K; k += 8) add_tf32(c, a + top * K + k, K, b + k * N + left, N);
    store_sums(out + top * N + left, c, N);
  }
}

// Four warps have 32 by 32 outputs each. The pitches keep a fragment's lanes on different banks.
__global__ void __launch_bounds__(128)
    multiply_tf32_tiles(float* out, const float* a, const float* b, int M, int N, int K) {
  __shared__ __align__(16) float a_tile[64][36], b_tile[32][72];
  select_product(blockIdx.z, out, a, b, M, N, K);
  const int top = blockIdx.y * 64, left = blockIdx.x * 64;
  const int y = threadIdx.x / 64 * 32, x = threadIdx.x / 32 % 2 * 32;
  float c[2][4][4] = {};
  for (int first = 0; first < K; first += 32) {
#pragma unroll
    for (int pass = 0; pass < 4; pass++) {
      const int i = (pass * 128 + threadIdx.x) * 4;
      *quads(&a_tile[i / 32][i % 32]) = *quads(a + (top + i / 32) * K + first + i % 32);
      *quads(&b_tile[i / 64][i % 64]) = *quads(b + (first + i / 64) * N + left + i % 64);
    }
    __syncthreads();  // the tiles are whole
#pragma unroll
    for (int k = 0; k < 32; k += 8) add_tf32(c, &a_tile[y][k], 36, &b_tile[k][x], 72);
    __syncthreads();  // all have read them
  }
  store_sums(out + (top + y) * N + left + x, c, N);
}

void thread_per_output(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int batch, int M,
                       int N, int K, cudaStream_t stream) {
  multiply_naive<<<dim3(parts(N, 32), parts(M, 8), batch), dim3(32, 8), 0, stream>>>(out, a, b, M,
                                                                                     N, K);
}

void shared_tiles(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int batch, int M,
                  int N, int K, cudaStream_t stream) {
  multiply_shared<<<dim3(N / 16, M / 16, batch), dim3(16, 16), 0, stream>>>(out, a, b, M, N, K);
}

void block_per_product(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int batch, int M,
                       int N, int K, cudaStream_t stream) {
  multiply_whole<<<batch, 128, (M + N) * K * sizeof(float), stream>>>(out, a, b, M, N, K);
}

void warp_per_fragment(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int batch, int M,
                       int N, int K, cudaStream_t stream) {
  multiply_fragments<<<parts(batch * (M / 16) * (N / 16), 4), 128, 0, stream>>>(out, a, b, batch, M,
                                                                                N, K);
}

void wmma_tiles(float* out, const __nv_bfloat16* a, const __nv_bfloat16* b, int batch, int M, int N,
                int K, cudaStream_t stream) {
  multiply_wmma_tiles<<<dim3(N / 64, M / 64, batch), 128, 0, stream>>>(out, a, b, M, N, K);
}

void register_tiles(float* out, const float* a, const float* b, int batch, int M, int N, int K,
                    cudaStream_t stream) {
  multiply_registers<<<dim3(N / 64, M / 64, batch), 256, 0, stream>>>(out, a, b, M, N, K);
}

void tf32_from_global(float* out, const float* a, const float* b, int batch, int M, int N, int K,
                      cudaStream_t stream) {
  multiply_tf32_direct<<<batch, 256, 0, stream>>>(out, a, b, M, N, K);
}

void tf32_tiles(float* out, const float* a, const float* b, int batch, int M, int N, int K,
                cudaStream_t stream) {
  multiply_tf32_tiles<<<dim3(N / 64, M / 64, batch), 128, 0, stream>>>(out, a, b, M, N, K);
}
