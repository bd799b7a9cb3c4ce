// out = 2x + y, in launches of many shapes.
#include "common.cuh"

__global__ void axpy(float* out, const float* x, const float* y, int n) {
  const int i = thread_index();
  if (i < n) out[i] = 2.0f * x[i] + y[i];
}

__global__ void axpy_quads(float* out, const float* x, const float* y, int n) {
  const int i = thread_index();
  if (i < n / 4) {
    const float4 a = quads(x)[i], b = quads(y)[i];
    quads(out)[i] = {2.0f * a.x + b.x, 2.0f * a.y + b.y, 2.0f * a.z + b.z, 2.0f * a.w + b.w};
  }
  if (i < n % 4) out[n - 1 - i] = 2.0f * x[n - 1 - i] + y[n - 1 - i];
}

__global__ void axpy_strided(float* out, const float* x, const float* y, int n) {
  for (int i = thread_index(); i < n; i += thread_count()) out[i] = 2.0f * x[i] + y[i];
}

__global__ void axpy_chunks(float* out, const float* x, const float* y, int n) {
  const int first = thread_index() * 16;
  for (int i = first; i < min(n, first + 16); i++) out[i] = 2.0f * x[i] + y[i];
}

void scalar(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy<<<parts(n, 256), 256, 0, stream>>>(out, x, y, n);
}

void tiny_blocks(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy<<<parts(n, 32), 32, 0, stream>>>(out, x, y, n);
}

void huge_blocks(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy<<<parts(n, 1024), 1024, 0, stream>>>(out, x, y, n);
}

void vectors(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy_quads<<<parts(n, 1024), 256, 0, stream>>>(out, x, y, n);
}

void grid_stride(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy_strided<<<SMS * 8, 256, 0, stream>>>(out, x, y, n);
}

void eight_blocks(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy_strided<<<8, 256, 0, stream>>>(out, x, y, n);
}

void one_block(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy_strided<<<1, 1024, 0, stream>>>(out, x, y, n);
}

void chunk_per_thread(float* out, const float* x, const float* y, int n, cudaStream_t stream) {
  axpy_chunks<<<parts(n, 16 * 128), 128, 0, stream>>>(out, x, y, n);
}
