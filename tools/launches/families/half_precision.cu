// A map and a reduction of 16-bit values, loaded WIDTH at a time. Sizes are multiples of 8.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common.cuh"

template <class T, int WIDTH>
struct alignas(2 * WIDTH) Pack {
  T values[WIDTH];
};

template <int WIDTH>
__global__ void swiglu(__nv_bfloat16* out, const __nv_bfloat16* gate, const __nv_bfloat16* up,
                       int n) {
  using P = Pack<__nv_bfloat16, WIDTH>;
  const int i = thread_index();
  if (i >= n / WIDTH) return;
  const P g = reinterpret_cast<const P*>(gate)[i], u = reinterpret_cast<const P*>(up)[i];
  P result;
  for (int k = 0; k < WIDTH; k++) {
    const float v = __bfloat162float(g.values[k]);
    result.values[k] = __float2bfloat16(v / (1.0f + expf(-v)) * __bfloat162float(u.values[k]));
  }
  reinterpret_cast<P*>(out)[i] = result;
}

void swiglu_scalar(__nv_bfloat16* out, const __nv_bfloat16* gate, const __nv_bfloat16* up, int n,
                   cudaStream_t stream) {
  swiglu<1><<<parts(n, 256), 256, 0, stream>>>(out, gate, up, n);
}

void swiglu_pairs(__nv_bfloat16* out, const __nv_bfloat16* gate, const __nv_bfloat16* up, int n,
                  cudaStream_t stream) {
  swiglu<2><<<parts(n, 512), 256, 0, stream>>>(out, gate, up, n);
}

void swiglu_eights(__nv_bfloat16* out, const __nv_bfloat16* gate, const __nv_bfloat16* up, int n,
                   cudaStream_t stream) {
  swiglu<8><<<parts(n, 2048), 256, 0, stream>>>(out, gate, up, n);
}

template <class Team, int WIDTH>
__global__ void row_length(float* out, const __half* x, int rows, int columns) {
  using P = Pack<__half, WIDTH>;
  const int row = Team::row();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int j = Team::rank(); j < columns / WIDTH; j += Team::size()) {
    const P pack = reinterpret_cast<const P*>(x + row * columns)[j];
    for (int k = 0; k < WIDTH; k++) {
      const float v = __half2float(pack.values[k]);
      sum += v * v;
    }
  }
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[row] = sqrtf(sum);
}

void length_warp_scalar(float* out, const __half* x, int rows, int columns, cudaStream_t stream) {
  row_length<Warp, 1><<<parts(rows, 8), 256, 0, stream>>>(out, x, rows, columns);
}

void length_warp_eights(float* out, const __half* x, int rows, int columns, cudaStream_t stream) {
  row_length<Warp, 8><<<parts(rows, 8), 256, 0, stream>>>(out, x, rows, columns);
}

void length_block_pairs(float* out, const __half* x, int rows, int columns, cudaStream_t stream) {
  row_length<Block, 2><<<rows, 512, 0, stream>>>(out, x, rows, columns);
}

void length_thread_eights(float* out, const __half* x, int rows, int columns, cudaStream_t stream) {
  row_length<Thread, 8><<<parts(rows, 64), 64, 0, stream>>>(out, x, rows, columns);
}
