// a [M, K] times the transpose of b [N, K], by mma.sync. M and N are multiples of 128, and K of 32.
#include <course/ptx.cuh>

#include "common.cuh"

using course::Packet;

__device__ void store_fragment(float* corner, const float (&c)[4], int N) {
  float* to = corner + Warp::rank() / 4 * N + Warp::rank() % 4 * 2;
  *reinterpret_cast<float2*>(to) = {c[0], c[1]};
  *reinterpret_cast<float2*>(to + 8 * N) = {c[2], c[3]};
}

// A warp has 16 by 32 outputs, and loads its fragments from global memory.
__global__ void multiply_direct(float* out, const __half* a, const __half* b, int M, int N, int K) {
  const int top = blockIdx.y * 64 + threadIdx.x / 32 * 16, left = blockIdx.x * 32;
  const int g = Warp::rank() / 4, t = Warp::rank() % 4;
  const auto word = [&](const __half* p, int row, int k) {
    return reinterpret_cast<const unsigned*>(p + (row + g) * K + k)[t];
  };
  float c[4][4] = {};
  for (int k = 0; k < K; k += 16) {
    const unsigned rows[4] = {word(a, top, k), word(a, top + 8, k), word(a, top, k + 8),
                              word(a, top + 8, k + 8)};
    for (int j = 0; j < 4; j++)
      course::mma_f16(c[j], rows, word(b, left + 8 * j, k), word(b, left + 8 * j, k + 8));
  }
  for (int j = 0; j < 4; j++) store_fragment(out + top * N + left + 8 * j, c[j], N);
}

// Eight warps have 64 by 32 outputs each. A row of a tile is 4 packets, PITCH apart.
template <int PITCH, int STAGES, bool IS_ASYNC>
__global__ void __launch_bounds__(256)
    multiply_tiles(float* out, const __half* a, const __half* b, int M, int N, int K) {
  __shared__ Packet tiles[STAGES][256][PITCH];  // a's rows, then b's
  const int top = blockIdx.y * 128, left = blockIdx.x * 128, lane = Warp::rank();
  const int y = threadIdx.x / 128 * 64, x = threadIdx.x / 32 % 4 * 32;
  const auto fetch = [&](int step) {
#pragma unroll
    for (int pass = 0; pass < 4; pass++) {
      const int row = pass * 64 + threadIdx.x / 4, part = threadIdx.x % 4;
      const __half* line = pass < 2 ? a + (top + row) * K : b + (left + row - 128) * K;
      const Packet* from = reinterpret_cast<const Packet*>(line) + step * 4 + part;
      if (IS_ASYNC)
        course::copy_async(&tiles[step % STAGES][row][part], from);
      else
        tiles[step % STAGES][row][part] = *from;
    }
  };
  float c[4][4][4] = {};
  if (STAGES == 2) {
    fetch(0);
    course::commit_copies();
  }
  for (int step = 0; step < K / 32; step++) {
    if (step + STAGES - 1 < K / 32) fetch(step + STAGES - 1);
    if (IS_ASYNC) {
      course::commit_copies();
      course::wait_for_copies<STAGES - 1>();
    }
    __syncthreads();  // this step's tiles are whole
    const auto& tile = tiles[step % STAGES];
    unsigned columns[4][4], rows[4];
    for (int j = 0; j < 4; j++)
      course::load_matrices(columns[j], &tile[128 + x + 8 * j + lane % 8][lane / 8]);
#pragma unroll
    for (int k = 0; k < 4; k += 2) {
#pragma unroll
      for (int i = 0; i < 4; i++) {
        course::load_matrices(rows, &tile[y + 16 * i + lane % 16][k + lane / 16]);
        for (int j = 0; j < 4; j++)
          course::mma_f16(c[i][j], rows, columns[j][k], columns[j][k + 1]);
      }
    }
    __syncthreads();  // all have read them
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    for (int j = 0; j < 4; j++)
      store_fragment(out + (top + y + 16 * i) * N + left + x + 8 * j, c[i][j], N);
  }
}

void from_global(float* out, const __half* a, const __half* b, int M, int N, int K,
                 cudaStream_t stream) {
  multiply_direct<<<dim3(N / 32, M / 64), 128, 0, stream>>>(out, a, b, M, N, K);
}

void ldmatrix_unpadded(float* out, const __half* a, const __half* b, int M, int N, int K,
                       cudaStream_t stream) {
  multiply_tiles<4, 1, false><<<dim3(N / 128, M / 128), 256, 0, stream>>>(out, a, b, M, N, K);
}

void ldmatrix_padded(float* out, const __half* a, const __half* b, int M, int N, int K,
                     cudaStream_t stream) {
  multiply_tiles<5, 1, false><<<dim3(N / 128, M / 128), 256, 0, stream>>>(out, a, b, M, N, K);
}

void async_waited_at_once(float* out, const __half* a, const __half* b, int M, int N, int K,
                          cudaStream_t stream) {
  multiply_tiles<5, 1, true><<<dim3(N / 128, M / 128), 256, 0, stream>>>(out, a, b, M, N, K);
}

void async_pipeline(float* out, const __half* a, const __half* b, int M, int N, int K,
                    cudaStream_t stream) {
  multiply_tiles<5, 2, true><<<dim3(N / 128, M / 128), 256, 0, stream>>>(out, a, b, M, N, K);
}
