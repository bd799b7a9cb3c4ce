#include <course/require.cuh>

constexpr int OUTPUTS = 16, POSITIONS = 32, CHUNK = 16, TAPS = 3, MAX_HALO = 32;

// Each warp has one output channel, and each lane one position.
__global__ void shared_tiles_kernel(const float* x, const float* y, const float* weight,
                                    const float* bias, float* out, int C, int L, int dilation) {
  __shared__ float window[CHUNK][POSITIONS + 2 * MAX_HALO], weights[CHUNK * TAPS][OUTPUTS];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int first_output = blockIdx.x * OUTPUTS, first_position = blockIdx.y * POSITIONS;
  const size_t sample = size_t(blockIdx.z) * C * L;

  float sum = 0.0f;
  for (int c0 = 0; c0 < C; c0 += CHUNK) {
    int width = POSITIONS + 2 * dilation;
    for (int i = threadIdx.x; i < CHUNK * width; i += blockDim.x) {
      int c = i / width, column = i % width;
      int at = first_position - dilation + column;
      float value = 0.0f;
      if (at >= 0 && at < L && c0 + c < C) value = y[sample + (c0 + c) * L + at];
      window[c][column] = value;
    }
    for (int i = threadIdx.x; i < CHUNK * TAPS * OUTPUTS; i += blockDim.x) {
      const int row = i / OUTPUTS, o = i % OUTPUTS;  // a row is one tap of one input channel
      const bool exists = c0 * TAPS + row < C * TAPS && first_output + o < C;
      weights[row][o] = exists ? weight[(c0 * TAPS + row) * C + first_output + o] : 0.0f;
    }
    __syncthreads();  // both tiles are there

    for (int c = 0; c < CHUNK; c++) {
      for (int k = 0; k < TAPS; k++) {
        sum += weights[c * TAPS + k][warp] * window[c][lane + k * dilation];
      }
    }
    __syncthreads();  // all have read before the next chunk overwrites
  }

  const int o = first_output + warp, l = first_position + lane;
  if (o < C && l < L) out[sample + o * L + l] = x[sample + o * L + l] + (sum + bias[o]);
}

void in_shared_tiles(const float* x, const float* y, const float* weight, const float* bias,
                     float* out, int N, int C, int L, int K, int dilation, cudaStream_t stream) {
  course::require(K == TAPS && dilation <= MAX_HALO, "3 taps, and a dilation of at most 32");
  const dim3 grid((C + OUTPUTS - 1) / OUTPUTS, (L + POSITIONS - 1) / POSITIONS, N);
  shared_tiles_kernel<<<grid, 32 * OUTPUTS, 0, stream>>>(x, y, weight, bias, out, C, L, dilation);
}
