#include <course/reduce.cuh>

constexpr int THREADS = 256, PER_THREAD = 16, HELD = THREADS * PER_THREAD;

__device__ float warp_max(float value) {
  for (int offset = 16; offset > 0; offset /= 2) {
    value = fmaxf(value, __shfl_xor_sync(course::ALL_LANES, value, offset));
  }
  return value;
}

// Every thread gives a value and gets the largest. A second call would need a second barrier.
__device__ float block_max(float value) {
  __shared__ float partial[THREADS / 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  value = warp_max(value);
  if (lane == 0) partial[warp] = value;
  __syncthreads();  // all warps have written before any reads
  return warp_max(lane < THREADS / 32 ? partial[lane] : -INFINITY);
}

// Block b owns row b. Its first HELD columns stay in registers, and the rest are the overhang.
__global__ void held_row_kernel(const float* x, const float* bias, float* out, int columns,
                                float scale) {
  x += size_t(blockIdx.x) * columns;
  out += size_t(blockIdx.x) * columns;
  auto z = [=](int i) { return scale * x[i] + bias[i]; };

  float v[PER_THREAD] = {}, maximum = -INFINITY;
#pragma unroll
  for (int k = 0; k < PER_THREAD; k++) {
    int column = k * THREADS + threadIdx.x;
    v[k] = -INFINITY;
    if (column < columns) v[k] = z(column);
    if (v[k] > maximum) maximum = v[k];
  }
  for (int i = threadIdx.x + HELD; i < columns; i += blockDim.x) maximum = fmaxf(z(i), maximum);
  maximum = block_max(maximum);

  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < PER_THREAD; k++) {
    v[k] = expf(v[k] - maximum);
    sum += v[k];
  }
  for (int i = HELD + threadIdx.x; i < columns; i += THREADS) sum += expf(z(i) - maximum);
  const float share = 1.0f / course::block_sum(sum);

#pragma unroll
  for (int k = 0; k < PER_THREAD; k++) {
    const int i = threadIdx.x + k * THREADS;
    if (i < columns) out[i] = v[k] * share;
  }
  for (int i = HELD + threadIdx.x; i < columns; i += THREADS) out[i] = expf(z(i) - maximum) * share;
}

void held_row(const float* x, const float* bias, float* out, int rows, int columns, float scale,
              cudaStream_t stream) {
  held_row_kernel<<<rows, THREADS, 0, stream>>>(x, bias, out, columns, scale);
}
