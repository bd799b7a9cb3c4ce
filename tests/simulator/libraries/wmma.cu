#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

// out[n][n] = relu(x[n][n] y[n][n]). A warp computes one tile, through padded shared memory.
template <class Stored, class Factor, class Sum, int M, int N, int K>
__global__ void product_kernel(const float* x, const float* y, float* out, int n) {
  __shared__ __align__(32) Stored a[M][K + 16], b[N][K + 16];
  __shared__ __align__(32) Sum c[N][M];
  const int lane = threadIdx.x, top = blockIdx.y * M, left = blockIdx.x * N;
  wmma::fragment<wmma::matrix_a, M, N, K, Factor, wmma::row_major> of_a;
  wmma::fragment<wmma::matrix_b, M, N, K, Factor, wmma::col_major> of_b;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sums;
  wmma::fill_fragment(sums, 0);
  for (int k = 0; k < n; k += K) {
    for (int i = lane; i < M * K; i += 32) a[i / K][i % K] = x[(top + i / K) * n + k + i % K];
    for (int i = lane; i < N * K; i += 32) b[i % N][i / N] = y[(k + i / N) * n + left + i % N];
    __syncwarp();
    wmma::load_matrix_sync(of_a, a[0], K + 16);
    wmma::load_matrix_sync(of_b, b[0], K + 16);
    wmma::mma_sync(sums, of_a, of_b, sums);
    __syncwarp();
  }
  for (int i = 0; i < sums.num_elements; i++) sums.x[i] = sums.x[i] > Sum(0) ? sums.x[i] : Sum(0);
  wmma::store_matrix_sync(c[0], sums, M, wmma::mem_col_major);
  __syncwarp();
  for (int i = lane; i < M * N; i += 32) out[(top + i / N) * n + left + i % N] = c[i % N][i / N];
}

template <class Stored, class Factor, class Sum, int M, int N, int K>
static void launch(const float* x, const float* y, float* out, int n) {
  product_kernel<Stored, Factor, Sum, M, N, K><<<dim3(n / N, n / M), 32>>>(x, y, out, n);
}

void product(const float* x, const float* y, float* out, int n, int which) {
  if (which == 0) launch<half, half, float, 16, 16, 16>(x, y, out, n);
  if (which == 1) launch<half, half, half, 8, 32, 16>(x, y, out, n);
  if (which == 2) launch<nv_bfloat16, nv_bfloat16, float, 32, 8, 16>(x, y, out, n);
  if (which == 3) launch<float, wmma::precision::tf32, float, 16, 16, 8>(x, y, out, n);
  if (which == 4) launch<signed char, signed char, int, 16, 16, 16>(x, y, out, n);
  if (which == 5) launch<double, double, double, 8, 8, 4>(x, y, out, n);
}

// Copies a tile of 16 x 16. Lanes from `split` on are given the tile that starts 8 elements later.
__global__ void tile_kernel(const float* x, float* out, int start, int stride, int split) {
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> tile;
  wmma::load_matrix_sync(tile, x + start + (threadIdx.x >= split) * 8, stride, wmma::mem_row_major);
  wmma::store_matrix_sync(out, tile, 16, wmma::mem_row_major);
}

void copy_tile(const float* x, float* out, int start, int stride, int split = 32, int lanes = 32) {
  tile_kernel<<<1, lanes>>>(x, out, start, stride, split);
}
