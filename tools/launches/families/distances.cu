// Kernels over all pairs of points: distances, nearest neighbours and gravity.
#include "common.cuh"

constexpr float SOFTENING = 0.01f;

__global__ void measure_pairs(float* out, const float* a, const float* b, int m, int n, int width) {
  const int column = thread_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= m || column >= n) return;
  float sum = 0;
  for (int k = 0; k < width; k++) {
    const float offset = a[row * width + k] - b[column * width + k];
    sum += offset * offset;
  }
  out[row * n + column] = sqrtf(sum);
}

// Each of 16 by 16 threads has R by R pairs. The width is a multiple of 16.
template <int R>
__global__ void measure_tiles(float* out, const float* a, const float* b, int m, int n, int width) {
  __shared__ float a_tile[16 * R][17], b_tile[16 * R][17];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 16 * R, left = blockIdx.x * 16 * R;
  float sums[R][R] = {};
  for (int first = 0; first < width; first += 16) {
#pragma unroll
    for (int i = 0; i < 16 * R; i += 16) {
      a_tile[i + y][x] = a[min(top + i + y, m - 1) * width + first + x];
      b_tile[i + y][x] = b[min(left + i + y, n - 1) * width + first + x];
    }
    __syncthreads();  // the tiles are whole
#pragma unroll
    for (int k = 0; k < 16; k++) {
      for (int i = 0; i < R; i++) {
        for (int j = 0; j < R; j++) {
          const float offset = a_tile[16 * i + y][k] - b_tile[16 * j + x][k];
          sums[i][j] += offset * offset;
        }
      }
    }
    __syncthreads();  // all have read them
  }
#pragma unroll
  for (int i = 0; i < R; i++) {
#pragma unroll
    for (int j = 0; j < R; j++) {
      const int row = top + 16 * i + y, column = left + 16 * j + x;
      if (row < m && column < n) out[row * n + column] = sqrtf(sums[i][j]);
    }
  }
}

template <class Team>
__global__ void find_nearest(int* out, const float* q, const float* points, int queries, int n) {
  const int row = Team::row();
  if (row >= queries) return;
  const float x = q[3 * row], y = q[3 * row + 1], z = q[3 * row + 2];
  float least = INFINITY;
  int nearest = 0;
  for (int j = Team::rank(); j < n; j += Team::size()) {
    const float dx = points[3 * j] - x, dy = points[3 * j + 1] - y, dz = points[3 * j + 2] - z;
    const float square = dx * dx + dy * dy + dz * dz;
    if (square < least) {
      least = square;
      nearest = j;
    }
  }
  for (int offset = Team::size() / 2; offset > 0; offset /= 2) {
    const float square = __shfl_xor_sync(ALL_LANES, least, offset);
    const int j = __shfl_xor_sync(ALL_LANES, nearest, offset);
    if (square < least || (square == least && j < nearest)) {
      least = square;
      nearest = j;
    }
  }
  if (Team::rank() == 0) out[row] = nearest;
}

template <bool BY_RSQRT>
__device__ void add_pull(float3& sum, float4 own, float4 other) {
  const float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
  const float square = dx * dx + dy * dy + dz * dz + SOFTENING;
  float strength;
  if (BY_RSQRT) {
    const float inverse = rsqrtf(square);
    strength = other.w * inverse * inverse * inverse;
  } else {
    strength = other.w / (square * sqrtf(square));
  }
  sum.x += dx * strength;
  sum.y += dy * strength;
  sum.z += dz * strength;
}

template <bool BY_RSQRT>
__global__ void pull_direct(float* out, const float* bodies, int n) {
  const int i = thread_index();
  if (i >= n) return;
  const float4 own = quads(bodies)[i];
  float3 sum = {0, 0, 0};
  for (int j = 0; j < n; j++) add_pull<BY_RSQRT>(sum, own, quads(bodies)[j]);
  out[3 * i] = sum.x;
  out[3 * i + 1] = sum.y;
  out[3 * i + 2] = sum.z;
}

// With IS_SPLIT, the grid's rows share the tiles out, so that few bodies still fill the card.
template <int THREADS, bool IS_SPLIT>
__global__ void pull_tiles(float* out, const float* bodies, int n) {
  __shared__ float4 tile[THREADS];
  const int i = thread_index();
  const float4 own = quads(bodies)[min(i, n - 1)];
  float3 sum = {0, 0, 0};
  for (int first = blockIdx.y * THREADS; first < n; first += gridDim.y * THREADS) {
    const int j = first + threadIdx.x;
    tile[threadIdx.x] = j < n ? quads(bodies)[j] : float4{};  // no mass, no pull
    __syncthreads();                                          // the tile is whole
#pragma unroll 8
    for (int k = 0; k < THREADS; k++) add_pull<true>(sum, own, tile[k]);
    __syncthreads();  // all have read it
  }
  if (i >= n) return;
  const float pulls[3] = {sum.x, sum.y, sum.z};
  for (int axis = 0; axis < 3; axis++) {
    if (IS_SPLIT)
      atomicAdd(out + 3 * i + axis, pulls[axis]);
    else
      out[3 * i + axis] = pulls[axis];
  }
}

void pairs_naive(float* out, const float* a, const float* b, int m, int n, int width,
                 cudaStream_t stream) {
  measure_pairs<<<dim3(parts(n, 16), parts(m, 16)), dim3(16, 16), 0, stream>>>(out, a, b, m, n,
                                                                               width);
}

void pairs_shared(float* out, const float* a, const float* b, int m, int n, int width,
                  cudaStream_t stream) {
  measure_tiles<1>
      <<<dim3(parts(n, 16), parts(m, 16)), dim3(16, 16), 0, stream>>>(out, a, b, m, n, width);
}

void pairs_register_tiles(float* out, const float* a, const float* b, int m, int n, int width,
                          cudaStream_t stream) {
  measure_tiles<4>
      <<<dim3(parts(n, 64), parts(m, 64)), dim3(16, 16), 0, stream>>>(out, a, b, m, n, width);
}

void nearest_per_thread(int* out, const float* q, const float* points, int queries, int n,
                        cudaStream_t stream) {
  find_nearest<Thread><<<parts(queries, 128), 128, 0, stream>>>(out, q, points, queries, n);
}

void nearest_per_warp(int* out, const float* q, const float* points, int queries, int n,
                      cudaStream_t stream) {
  find_nearest<Warp><<<parts(queries, 6), 192, 0, stream>>>(out, q, points, queries, n);
}

void gravity_naive(float* out, const float* bodies, int n, cudaStream_t stream) {
  pull_direct<false><<<parts(n, 256), 256, 0, stream>>>(out, bodies, n);
}

void gravity_rsqrt(float* out, const float* bodies, int n, cudaStream_t stream) {
  pull_direct<true><<<parts(n, 64), 64, 0, stream>>>(out, bodies, n);
}

void gravity_shared(float* out, const float* bodies, int n, cudaStream_t stream) {
  pull_tiles<256, false><<<parts(n, 256), 256, 0, stream>>>(out, bodies, n);
}

void gravity_split(float* out, const float* bodies, int n, cudaStream_t stream) {
  pull_tiles<128, true><<<dim3(parts(n, 128), 11), 128, 0, stream>>>(out, bodies, n);
}
