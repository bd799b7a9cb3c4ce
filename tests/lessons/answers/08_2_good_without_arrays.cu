#include <course/require.cuh>

constexpr int THREADS = 256, OUTPUTS = 64, POSITIONS = 256, CHUNK = 16, TAPS = 3, MAX_HALO = 32;

// Each warp has 8 output channels, and each lane 8 positions. The launch bounds ask the compiler
// to use few enough registers that two blocks fit on a multiprocessor: one can load while the
// other multiplies.
__global__ void __launch_bounds__(THREADS, 2)
    register_tiles_kernel(const float* x, const float* y, const float* weight, const float* bias,
                          float* out, int C, int L, int dilation) {
  __shared__ float window[CHUNK][POSITIONS + 2 * MAX_HALO];
  __shared__ __align__(16) float weights[CHUNK * TAPS][OUTPUTS];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int first_output = blockIdx.x * OUTPUTS, first_position = blockIdx.y * POSITIONS;
  const size_t sample = size_t(blockIdx.z) * C * L;

  float sums[8][8] = {};
  for (int c0 = 0; c0 < C; c0 += CHUNK) {
    for (int i = threadIdx.x; i < POSITIONS + 2 * dilation; i += THREADS) {
      const int l = first_position - dilation + i;
#pragma unroll
      for (int c = 0; c < CHUNK; c++) {
        window[c][i] = l >= 0 && l < L && c0 + c < C ? y[sample + (c0 + c) * L + l] : 0.0f;
      }
    }
#pragma unroll
    for (int i = 0; i < CHUNK * TAPS * OUTPUTS; i += THREADS) {
      const int row = (i + threadIdx.x) / OUTPUTS, o = threadIdx.x % OUTPUTS;
      const bool exists = c0 * TAPS + row < C * TAPS && first_output + o < C;
      weights[row][o] = exists ? weight[(c0 * TAPS + row) * C + first_output + o] : 0.0f;
    }
    __syncthreads();  // both tiles are there

#pragma unroll 4
    for (int c = 0; c < CHUNK; c++) {
#pragma unroll
      for (int k = 0; k < TAPS; k++) {
#pragma unroll
        for (int j = 0; j < 8; j++) {
          const float value = window[c][8 * lane + j + k * dilation];
#pragma unroll
          for (int i = 0; i < 8; i++) sums[i][j] += weights[c * TAPS + k][8 * warp + i] * value;
        }
      }
    }
    __syncthreads();  // all have read before the next chunk overwrites
  }

#pragma unroll
  for (int i = 0; i < 8; i++) {
#pragma unroll
    for (int j = 0; j < 8; j++) {
      const int o = first_output + 8 * warp + i, l = first_position + 8 * lane + j;
      if (o < C && l < L) out[sample + o * L + l] = x[sample + o * L + l] + (sums[i][j] + bias[o]);
    }
  }
}

void in_register_tiles(const float* x, const float* y, const float* weight, const float* bias,
                       float* out, int N, int C, int L, int K, int dilation, cudaStream_t stream) {
  course::require(K == TAPS && dilation <= MAX_HALO, "3 taps, and a dilation of at most 32");
  const dim3 grid((C + OUTPUTS - 1) / OUTPUTS, (L + POSITIONS - 1) / POSITIONS, N);
  register_tiles_kernel<<<grid, THREADS, 0, stream>>>(x, y, weight, bias, out, C, L, dilation);
}
