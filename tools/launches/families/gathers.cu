// table[indices], of single values and of rows.
#include "common.cuh"

__global__ void gather(float* out, const float* table, const int* indices, int n) {
  for (int i = thread_index(); i < n; i += thread_count()) out[i] = table[indices[i]];
}

__global__ void gather_four(float* out, const float* table, const int* indices, int n) {
  const int i = thread_index();
  if (i < n / 4) {
    const int4 at = reinterpret_cast<const int4*>(indices)[i];
    quads(out)[i] = {table[at.x], table[at.y], table[at.z], table[at.w]};
  }
  if (i < n % 4) out[n - 1 - i] = table[indices[n - 1 - i]];
}

void one_per_thread(float* out, const float* table, const int* indices, int n,
                    cudaStream_t stream) {
  gather<<<parts(n, 256), 256, 0, stream>>>(out, table, indices, n);
}

void four_per_thread(float* out, const float* table, const int* indices, int n,
                     cudaStream_t stream) {
  gather_four<<<parts(n, 1024), 256, 0, stream>>>(out, table, indices, n);
}

void small_grid(float* out, const float* table, const int* indices, int n, cudaStream_t stream) {
  gather<<<64, 128, 0, stream>>>(out, table, indices, n);
}

__global__ void embed_row(float* out, const float* table, const int* indices, int n, int width) {
  const int row = thread_index();
  if (row >= n) return;
  const float* from = table + indices[row] * width;
  for (int j = 0; j < width; j++) out[row * width + j] = from[j];
}

__global__ void embed_value(float* out, const float* table, const int* indices, int n, int width) {
  const int i = thread_index();
  if (i < n * width) out[i] = table[indices[i / width] * width + i % width];
}

// The width is a multiple of 4.
__global__ void embed_quads(float* out, const float* table, const int* indices, int n, int width) {
  const int row = Warp::row();
  if (row >= n) return;
  const float4* from = quads(table + indices[row] * width);
  for (int j = Warp::rank(); j < width / 4; j += 32) quads(out + row * width)[j] = from[j];
}

void thread_per_row(float* out, const float* table, const int* indices, int n, int width,
                    cudaStream_t stream) {
  embed_row<<<parts(n, 128), 128, 0, stream>>>(out, table, indices, n, width);
}

void thread_per_value(float* out, const float* table, const int* indices, int n, int width,
                      cudaStream_t stream) {
  embed_value<<<parts(n * width, 256), 256, 0, stream>>>(out, table, indices, n, width);
}

void warp_per_row(float* out, const float* table, const int* indices, int n, int width,
                  cudaStream_t stream) {
  embed_quads<<<parts(n, 8), 256, 0, stream>>>(out, table, indices, n, width);
}
