// Conversions between float32, 16-bit floats and int8.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "common.cuh"

template <class T, int WIDTH>
struct alignas(sizeof(T) * WIDTH) Pack {
  T values[WIDTH];
};

__global__ void narrow(__nv_bfloat16* out, const float* x, int n) {
  const int i = thread_index();
  if (i < n) out[i] = __float2bfloat16(x[i]);
}

__global__ void narrow_loop(__nv_bfloat16* out, const float* x, int n) {
  for (int i = thread_index(); i < n; i += thread_count()) out[i] = __float2bfloat16(x[i]);
}

__global__ void narrow_four(__nv_bfloat16* __restrict__ out, const float* __restrict__ x, int n) {
  const int i = thread_index();
  if (4 * i + 4 <= n) {
    const float4 v = quads(x)[i];
    reinterpret_cast<Pack<__nv_bfloat162, 2>*>(out)[i] = {
        {__floats2bfloat162_rn(v.x, v.y), __floats2bfloat162_rn(v.z, v.w)}};
  } else {
    for (int j = 4 * i; j < n; j++) out[j] = __float2bfloat16(x[j]);
  }
}

void narrow_scalar(__nv_bfloat16* out, const float* x, int n, cudaStream_t stream) {
  narrow<<<parts(n, 1024), 1024, 0, stream>>>(out, x, n);
}

void narrow_grid_stride(__nv_bfloat16* out, const float* x, int n, cudaStream_t stream) {
  narrow_loop<<<2 * SMS, 256, 0, stream>>>(out, x, n);
}

void narrow_quads(__nv_bfloat16* out, const float* x, int n, cudaStream_t stream) {
  narrow_four<<<parts(n, 4 * 256), 256, 0, stream>>>(out, x, n);
}

// Quantising maps each row's largest magnitude to 127.
__global__ void quantise_serial(int8_t* out, const float* x, int rows, int columns) {
  const int row = thread_index();
  if (row >= rows) return;
  float peak = 0.0f;
  for (int j = 0; j < columns; j++) peak = fmaxf(peak, fabsf(x[row * columns + j]));
  const float scale = peak / 127.0f;
  for (int j = 0; j < columns; j++)
    out[row * columns + j] = static_cast<int8_t>(roundf(x[row * columns + j] / scale));
}

__global__ void quantise_tree(int8_t* out, const float* x, int columns) {
  __shared__ float peaks[512];
  const int t = threadIdx.x, start = blockIdx.x * columns;
  float peak = 0.0f;
  for (int j = t; j < columns; j += blockDim.x) peak = fmaxf(peak, fabsf(x[start + j]));
  peaks[t] = peak;
  __syncthreads();
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    if (t < step) peaks[t] = fmaxf(peaks[t], peaks[t + step]);
    __syncthreads();
  }
  const float scale = peaks[0] / 127.0f;
  for (int j = t; j < columns; j += blockDim.x)
    out[start + j] = static_cast<int8_t>(rintf(x[start + j] / scale));
}

// Reads the row once. Columns are a multiple of 4, and at most 4 * QUADS * THREADS.
template <int THREADS, int QUADS>
__global__ void quantise_held(int8_t* __restrict__ out, const float* __restrict__ x, int columns) {
  __shared__ float peaks[THREADS / 32];
  const int t = threadIdx.x, start = blockIdx.x * columns;
  float4 held[QUADS];
  float peak = 0.0f;
#pragma unroll
  for (int k = 0; k < QUADS; k++) {
    const int j = k * THREADS + t;
    const float4 v = held[k] = j < columns / 4 ? quads(x + start)[j] : make_float4(0, 0, 0, 0);
    peak = fmaxf(peak, fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))));
  }
  for (int offset = 16; offset > 0; offset /= 2)
    peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, offset));
  if (t % 32 == 0) peaks[t / 32] = peak;
  __syncthreads();
  for (int warp = 0; warp < THREADS / 32; warp++) peak = fmaxf(peak, peaks[warp]);
  const float gain = 127.0f / peak;
#pragma unroll
  for (int k = 0; k < QUADS; k++) {
    const int j = k * THREADS + t;
    const float4 v = held[k];
    if (j < columns / 4)
      reinterpret_cast<char4*>(out + start)[j] =
          make_char4(__float2int_rn(v.x * gain), __float2int_rn(v.y * gain),
                     __float2int_rn(v.z * gain), __float2int_rn(v.w * gain));
  }
}

void quantise_thread_per_row(int8_t* out, const float* x, int rows, int columns,
                             cudaStream_t stream) {
  quantise_serial<<<parts(rows, 128), 128, 0, stream>>>(out, x, rows, columns);
}

void quantise_block_per_row(int8_t* out, const float* x, int rows, int columns,
                            cudaStream_t stream) {
  quantise_tree<<<rows, 512, 0, stream>>>(out, x, columns);
}

void quantise_from_registers(int8_t* out, const float* x, int rows, int columns,
                             cudaStream_t stream) {
  quantise_held<256, 5><<<rows, 256, 0, stream>>>(out, x, columns);
}

constexpr int GROUP = 64;  // weights that share a scale

template <int WIDTH>
__global__ void dequantise(__half* out, const int8_t* codes, const float* scales, int groups) {
  const int i = thread_index(), group = i * WIDTH / GROUP;
  if (group >= groups) return;
  const auto pack = reinterpret_cast<const Pack<int8_t, WIDTH>*>(codes)[i];
  const float scale = scales[group];
  Pack<__half, WIDTH> result;
  for (int k = 0; k < WIDTH; k++) result.values[k] = __float2half(pack.values[k] * scale);
  reinterpret_cast<Pack<__half, WIDTH>*>(out)[i] = result;
}

__global__ void dequantise_group(__half* out, const int8_t* codes, const float* scales,
                                 int groups) {
  const int group = thread_index();
  if (group >= groups) return;
  const float scale = scales[group];
  for (int k = 0; k < GROUP; k++)
    out[group * GROUP + k] = __float2half(codes[group * GROUP + k] * scale);
}

void dequantise_scalar(__half* out, const int8_t* codes, const float* scales, int groups,
                       cudaStream_t stream) {
  dequantise<1><<<parts(groups * GROUP, 256), 256, 0, stream>>>(out, codes, scales, groups);
}

void dequantise_thread_per_group(__half* out, const int8_t* codes, const float* scales, int groups,
                                 cudaStream_t stream) {
  dequantise_group<<<parts(groups, 64), 64, 0, stream>>>(out, codes, scales, groups);
}

void dequantise_eights(__half* out, const int8_t* codes, const float* scales, int groups,
                       cudaStream_t stream) {
  dequantise<8><<<parts(groups * GROUP, 8 * 128), 128, 0, stream>>>(out, codes, scales, groups);
}
