// LayerNorm of each row, with a weight.
#include "common.cuh"

constexpr float EPS = 1e-5f;

template <class Team>
__global__ void three_passes(float* out, const float* x, const float* weight, int rows,
                             int columns) {
  const int row = Team::row();
  if (row >= rows) return;
  x += row * columns, out += row * columns;
  float sum = 0.0f, squares = 0.0f;
  for (int j = Team::rank(); j < columns; j += Team::size()) sum += x[j];
  const float mean = Team::sum(sum) / columns;
  for (int j = Team::rank(); j < columns; j += Team::size())
    squares += (x[j] - mean) * (x[j] - mean);
  const float deviation = sqrtf(Team::sum(squares) / columns + EPS);
  for (int j = Team::rank(); j < columns; j += Team::size())
    out[j] = (x[j] - mean) / deviation * weight[j];
}

// A thread keeps one float4, so the columns are a multiple of 4, and at most 4,096.
__global__ void row_in_registers(float* out, const float* x, const float* weight, int rows,
                                 int columns) {
  const bool is_inside = threadIdx.x < columns / 4;
  float4 v = is_inside ? quads(x + blockIdx.x * columns)[threadIdx.x] : float4{};
  const float mean = block_sum(v.x + v.y + v.z + v.w) / columns;
  v = {v.x - mean, v.y - mean, v.z - mean, v.w - mean};
  const float squares = is_inside ? v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w : 0.0f;
  const float scale = rsqrtf(block_sum(squares) / columns + EPS);
  if (!is_inside) return;
  const float4 w = quads(weight)[threadIdx.x];
  quads(out + blockIdx.x * columns)[threadIdx.x] = {v.x * scale * w.x, v.y * scale * w.y,
                                                    v.z * scale * w.z, v.w * scale * w.w};
}

__global__ void moments_by_one_thread(float* out, const float* x, const float* weight, int rows,
                                      int columns) {
  __shared__ float mean, scale;
  x += blockIdx.x * columns, out += blockIdx.x * columns;
  if (threadIdx.x == 0) {
    float sum = 0.0f, squares = 0.0f;
    for (int j = 0; j < columns; j++) sum += x[j], squares += x[j] * x[j];
    mean = sum / columns;
    scale = rsqrtf(squares / columns - mean * mean + EPS);
  }
  __syncthreads();  // the moments are ready
  for (int j = threadIdx.x; j < columns; j += blockDim.x)
    out[j] = (x[j] - mean) * scale * weight[j];
}

void thread_per_row(float* out, const float* x, const float* weight, int rows, int columns,
                    cudaStream_t stream) {
  three_passes<Thread><<<parts(rows, 128), 128, 0, stream>>>(out, x, weight, rows, columns);
}

void warp_per_row(float* out, const float* x, const float* weight, int rows, int columns,
                  cudaStream_t stream) {
  three_passes<Warp><<<parts(rows, 4), 128, 0, stream>>>(out, x, weight, rows, columns);
}

void block_per_row(float* out, const float* x, const float* weight, int rows, int columns,
                   cudaStream_t stream) {
  three_passes<Block><<<rows, 256, 0, stream>>>(out, x, weight, rows, columns);
}

void in_registers(float* out, const float* x, const float* weight, int rows, int columns,
                  cudaStream_t stream) {
  row_in_registers<<<rows, parts(columns, 128) * 32, 0, stream>>>(out, x, weight, rows, columns);
}

void one_thread_sums(float* out, const float* x, const float* weight, int rows, int columns,
                     cudaStream_t stream) {
  moments_by_one_thread<<<rows, 256, 0, stream>>>(out, x, weight, rows, columns);
}
