// RMSNorm of x [rows, columns], or of x plus a residual. Columns are a multiple of 8.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common.cuh"

__device__ float inverse_rms(float squares, int columns) {
  return rsqrtf(squares / columns + 1e-6f);
}

__global__ void rms_serial(float* out, const float* x, const float* weight, int rows, int columns) {
  const int row = thread_index();
  if (row >= rows) return;
  float squares = 0.0f;
  for (int j = 0; j < columns; j++) squares += x[row * columns + j] * x[row * columns + j];
  const float rms = sqrtf(squares / columns + 1e-6f);
  for (int j = 0; j < columns; j++) out[row * columns + j] = x[row * columns + j] / rms * weight[j];
}

// The threads share the stores, but each finds the sum by itself.
__global__ void rms_redundant(float* out, const float* x, const float* weight, int columns) {
  const int base = blockIdx.x * columns;
  float squares = 0.0f;
  for (int j = 0; j < columns; j++) squares += x[base + j] * x[base + j];
  const float scale = inverse_rms(squares, columns);
  for (int j = threadIdx.x; j < columns; j += blockDim.x)
    out[base + j] = x[base + j] * scale * weight[j];
}

__global__ void rms_cached(float* out, const float* x, const float* weight, int columns) {
  extern __shared__ float row[];
  const int base = blockIdx.x * columns;
  float squares = 0.0f;
  for (int j = threadIdx.x; j < columns; j += blockDim.x) {
    const float v = row[j] = x[base + j];
    squares += v * v;
  }
  const float scale = inverse_rms(block_sum(squares), columns);
  for (int j = threadIdx.x; j < columns; j += blockDim.x)
    out[base + j] = row[j] * scale * weight[j];
}

__global__ void rms_quads(float* __restrict__ out, const float* __restrict__ x,
                          const float* __restrict__ weight, int rows, int columns) {
  for (int row = Warp::row(); row < rows; row += thread_count() / 32) {
    const float4* in = quads(x + row * columns);
    float squares = 0.0f;
    for (int j = Warp::rank(); j < columns / 4; j += 32) {
      const float4 v = in[j];
      squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    const float s = inverse_rms(warp_sum(squares), columns);
    for (int j = Warp::rank(); j < columns / 4; j += 32) {
      const float4 v = in[j], w = quads(weight)[j];
      quads(out + row * columns)[j] =
          make_float4(v.x * s * w.x, v.y * s * w.y, v.z * s * w.z, v.w * s * w.w);
    }
  }
}

void thread_per_row(float* out, const float* x, const float* weight, int rows, int columns,
                    cudaStream_t stream) {
  rms_serial<<<parts(rows, 256), 256, 0, stream>>>(out, x, weight, rows, columns);
}

void every_thread_sums(float* out, const float* x, const float* weight, int rows, int columns,
                       cudaStream_t stream) {
  rms_redundant<<<rows, 128, 0, stream>>>(out, x, weight, columns);
}

void row_in_shared(float* out, const float* x, const float* weight, int rows, int columns,
                   cudaStream_t stream) {
  rms_cached<<<rows, 320, columns * sizeof(float), stream>>>(out, x, weight, columns);
}

void warp_quads(float* out, const float* x, const float* weight, int rows, int columns,
                cudaStream_t stream) {
  rms_quads<<<4 * SMS, 256, 0, stream>>>(out, x, weight, rows, columns);
}

__global__ void rms_half(__half* out, const __half* x, const __half* weight, int columns) {
  const int base = blockIdx.x * columns;
  float squares = 0.0f;
  for (int j = threadIdx.x; j < columns; j += 32) {
    const float v = __half2float(x[base + j]);
    squares += v * v;
  }
  const float scale = inverse_rms(warp_sum(squares), columns);
  for (int j = threadIdx.x; j < columns; j += 32)
    out[base + j] = __float2half(__half2float(x[base + j]) * scale * __half2float(weight[j]));
}

__global__ void rms_half_pairs(__half2* out, const __half2* x, const __half2* weight, int pairs) {
  const int base = blockIdx.x * pairs;
  float squares = 0.0f;
  for (int j = threadIdx.x; j < pairs; j += blockDim.x) {
    const float2 v = __half22float2(x[base + j]);
    squares += v.x * v.x + v.y * v.y;
  }
  const float scale = inverse_rms(block_sum(squares), 2 * pairs);
  for (int j = threadIdx.x; j < pairs; j += blockDim.x) {
    const float2 v = __half22float2(x[base + j]);
    out[base + j] = __hmul2(__floats2half2_rn(v.x * scale, v.y * scale), weight[j]);
  }
}

void half_warp_scalar(__half* out, const __half* x, const __half* weight, int rows, int columns,
                      cudaStream_t stream) {
  rms_half<<<rows, 32, 0, stream>>>(out, x, weight, columns);
}

void half_block_pairs(__half* out, const __half* x, const __half* weight, int rows, int columns,
                      cudaStream_t stream) {
  rms_half_pairs<<<rows, 1024, 0, stream>>>(reinterpret_cast<__half2*>(out),
                                            reinterpret_cast<const __half2*>(x),
                                            reinterpret_cast<const __half2*>(weight), columns / 2);
}

template <int WIDTH>
struct alignas(2 * WIDTH) Pack {
  __nv_bfloat16 values[WIDTH];

  __device__ float operator[](int k) const { return __bfloat162float(values[k]); }
};

template <int WIDTH>
__device__ Pack<WIDTH> load(const __nv_bfloat16* p) {
  return *reinterpret_cast<const Pack<WIDTH>*>(p);
}

template <class Team, int WIDTH>
__global__ void rms_residual(__nv_bfloat16* out, const __nv_bfloat16* x,
                             const __nv_bfloat16* residual, const __nv_bfloat16* weight, int rows,
                             int columns) {
  const int row = Team::row(), base = row * columns;
  if (row >= rows) return;
  float squares = 0.0f;
  for (int j = WIDTH * Team::rank(); j < columns; j += WIDTH * Team::size()) {
    const auto v = load<WIDTH>(x + base + j), r = load<WIDTH>(residual + base + j);
    for (int k = 0; k < WIDTH; k++) squares += (v[k] + r[k]) * (v[k] + r[k]);
  }
  const float scale = inverse_rms(Team::sum(squares), columns);
  for (int j = WIDTH * Team::rank(); j < columns; j += WIDTH * Team::size()) {
    const auto v = load<WIDTH>(x + base + j), r = load<WIDTH>(residual + base + j);
    const auto w = load<WIDTH>(weight + j);
    Pack<WIDTH> result;
    for (int k = 0; k < WIDTH; k++)
      result.values[k] = __float2bfloat16((v[k] + r[k]) * scale * w[k]);
    *reinterpret_cast<Pack<WIDTH>*>(out + base + j) = result;
  }
}

// A thread holds 8 values, so columns are a multiple of 256, and at most 8192.
__global__ void rms_residual_held(__nv_bfloat16* out, const __nv_bfloat16* x,
                                  const __nv_bfloat16* residual, const __nv_bfloat16* weight,
                                  int columns) {
  const int j = 8 * threadIdx.x, i = blockIdx.x * columns + j;
  const auto v = load<8>(x + i), r = load<8>(residual + i), w = load<8>(weight + j);
  float sums[8], squares = 0.0f;
  for (int k = 0; k < 8; k++) {
    sums[k] = v[k] + r[k];
    squares += sums[k] * sums[k];
  }
  const float scale = inverse_rms(block_sum(squares), columns);
  Pack<8> result;
  for (int k = 0; k < 8; k++) result.values[k] = __float2bfloat16(sums[k] * scale * w[k]);
  *reinterpret_cast<Pack<8>*>(out + i) = result;
}

void residual_scalar(__nv_bfloat16* out, const __nv_bfloat16* x, const __nv_bfloat16* residual,
                     const __nv_bfloat16* weight, int rows, int columns, cudaStream_t stream) {
  rms_residual<Block, 1><<<rows, 1024, 0, stream>>>(out, x, residual, weight, rows, columns);
}

void residual_warp_pairs(__nv_bfloat16* out, const __nv_bfloat16* x, const __nv_bfloat16* residual,
                         const __nv_bfloat16* weight, int rows, int columns, cudaStream_t stream) {
  rms_residual<Warp, 2>
      <<<parts(rows, 6), 192, 0, stream>>>(out, x, residual, weight, rows, columns);
}

void residual_in_registers(__nv_bfloat16* out, const __nv_bfloat16* x,
                           const __nv_bfloat16* residual, const __nv_bfloat16* weight, int rows,
                           int columns, cudaStream_t stream) {
  rms_residual_held<<<rows, columns / 8, 0, stream>>>(out, x, residual, weight, columns);
}
