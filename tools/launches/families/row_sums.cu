// x.sum(1). The columns are a multiple of 4.
#include "common.cuh"

template <class Team>
__global__ void sum_row(float* out, const float* x, int rows, int columns) {
  const int row = Team::row();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int j = Team::rank(); j < columns; j += Team::size()) sum += x[row * columns + j];
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[row] = sum;
}

__global__ void sum_quads(float* out, const float* x, int rows, int columns) {
  float sum = 0.0f;
  for (int j = threadIdx.x; j < columns / 4; j += blockDim.x) {
    const float4 v = quads(x + blockIdx.x * columns)[j];
    sum += v.x + v.y + v.z + v.w;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

template <bool IS_TREE>
__global__ void sum_slots(float* out, const float* x, int rows, int columns) {
  __shared__ float slots[256];
  float sum = 0.0f;
  for (int j = threadIdx.x; j < columns; j += 256) sum += x[blockIdx.x * columns + j];
  slots[threadIdx.x] = sum;
  __syncthreads();  // every slot is written
  if (IS_TREE) {
    for (int gap = 1; gap < blockDim.x; gap *= 2) {
      if (threadIdx.x % (2 * gap) == 0) slots[threadIdx.x] += slots[threadIdx.x + gap];
      __syncthreads();  // this level is done
    }
  } else if (threadIdx.x == 0) {
    for (int slot = 1; slot < blockDim.x; slot++) slots[0] += slots[slot];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = slots[0];
}

void thread_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_row<Thread><<<parts(rows, 256), 256, 0, stream>>>(out, x, rows, columns);
}

void warp_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_row<Warp><<<parts(rows, 8), 256, 0, stream>>>(out, x, rows, columns);
}

void block_vectors(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_quads<<<rows, 256, 0, stream>>>(out, x, rows, columns);
}

void interleaved_tree(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_slots<true><<<rows, 256, 0, stream>>>(out, x, rows, columns);
}

void one_thread_adds_slots(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  sum_slots<false><<<rows, 256, 0, stream>>>(out, x, rows, columns);
}
