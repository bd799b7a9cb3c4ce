// The softmax of each row.
#include "common.cuh"

__device__ float team_max(Thread, float v) { return v; }

__device__ float team_max(Warp, float v) {
  for (int gap = 16; gap > 0; gap /= 2) v = fmaxf(v, __shfl_xor_sync(ALL_LANES, v, gap));
  return v;
}

__device__ float team_max(Block, float v) {
  __shared__ float maxima[32];
  v = team_max(Warp{}, v);
  if (Warp::rank() == 0) maxima[threadIdx.x / 32] = v;
  __syncthreads();  // every warp's maximum is written
  return team_max(Warp{}, Warp::rank() < blockDim.x / 32 ? maxima[Warp::rank()] : -INFINITY);
}

// Keeps the exponentials in the output, and divides them there.
template <class Team>
__global__ void three_passes(float* out, const float* x, int rows, int columns) {
  const int row = Team::row();
  if (row >= rows) return;
  x += row * columns, out += row * columns;
  float top = -INFINITY, sum = 0.0f;
  for (int j = Team::rank(); j < columns; j += Team::size()) top = fmaxf(top, x[j]);
  top = team_max(Team{}, top);
  for (int j = Team::rank(); j < columns; j += Team::size()) sum += out[j] = expf(x[j] - top);
  sum = Team::sum(sum);
  for (int j = Team::rank(); j < columns; j += Team::size()) out[j] /= sum;
}

__global__ void two_passes(float* out, const float* x, int rows, int columns) {
  x += blockIdx.x * columns, out += blockIdx.x * columns;
  float top = -1e30f, sum = 0.0f;
  for (int j = threadIdx.x; j < columns; j += blockDim.x) {
    const float v = x[j], higher = fmaxf(top, v);
    sum = sum * __expf(top - higher) + __expf(v - higher);
    top = higher;
  }
  const float highest = team_max(Block{}, top),
              scale = 1.0f / block_sum(sum * __expf(top - highest));
  for (int j = threadIdx.x; j < columns; j += blockDim.x) out[j] = __expf(x[j] - highest) * scale;
}

// For at most 2,048 columns.
__global__ void one_pass(float* out, const float* x, int rows, int columns) {
  x += blockIdx.x * columns, out += blockIdx.x * columns;
  float v[8], top = -INFINITY, sum = 0.0f;
  for (int k = 0; k < 8; k++) {
    const int j = k * 256 + threadIdx.x;
    v[k] = j < columns ? x[j] : -INFINITY;
    top = fmaxf(top, v[k]);
  }
  top = team_max(Block{}, top);
  for (int k = 0; k < 8; k++) sum += v[k] = __expf(v[k] - top);
  const float scale = 1.0f / block_sum(sum);
  for (int k = 0; k < 8; k++) {
    if (k * 256 + threadIdx.x < columns) out[k * 256 + threadIdx.x] = v[k] * scale;
  }
}

void thread_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  three_passes<Thread><<<parts(rows, 64), 64, 0, stream>>>(out, x, rows, columns);
}

void warp_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  three_passes<Warp><<<parts(rows, 4), 128, 0, stream>>>(out, x, rows, columns);
}

void block_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  three_passes<Block><<<rows, 256, 0, stream>>>(out, x, rows, columns);
}

void online(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  two_passes<<<rows, 1024, 0, stream>>>(out, x, rows, columns);
}

void in_registers(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  one_pass<<<rows, 256, 0, stream>>>(out, x, rows, columns);
}
