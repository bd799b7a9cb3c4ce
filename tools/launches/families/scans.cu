// x.cumsum(1). A team goes along its row a piece at a time, and carries the total.
#include "common.cuh"

__device__ float warp_scan(float v) {
  for (int gap = 1; gap < 32; gap *= 2) {
    const float before = __shfl_up_sync(ALL_LANES, v, gap);
    if (Warp::rank() >= gap) v += before;
  }
  return v;
}

__global__ void scan_serial(float* out, const float* x, int rows, int columns) {
  const int row = thread_index();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int j = 0; j < columns; j++) out[row * columns + j] = sum += x[row * columns + j];
}

__global__ void scan_warp(float* out, const float* x, int rows, int columns) {
  const int row = Warp::row();
  if (row >= rows) return;
  float carry = 0.0f;
  for (int first = 0; first < columns; first += 32) {
    const int j = first + Warp::rank();
    const float v = carry + warp_scan(j < columns ? x[row * columns + j] : 0.0f);
    if (j < columns) out[row * columns + j] = v;
    carry = __shfl_sync(ALL_LANES, v, 31);
  }
}

// The block has 512 threads, here and below.
template <bool IS_WORK_EFFICIENT>
__global__ void scan_shared(float* out, const float* x, int rows, int columns) {
  __shared__ float piece[512];
  const int t = threadIdx.x;
  float carry = 0.0f;
  for (int first = 0; first < columns; first += 512) {
    const int j = first + t;
    piece[t] = j < columns ? x[blockIdx.x * columns + j] : 0.0f;
    __syncthreads();  // each level reads what the one before it wrote
    if (IS_WORK_EFFICIENT) {
      for (int gap = 1; gap < 512; gap *= 2) {
        const int i = (t + 1) * 2 * gap - 1;
        if (i < 512) piece[i] += piece[i - gap];
        __syncthreads();
      }
      for (int gap = 128; gap > 0; gap /= 2) {
        const int i = (t + 1) * 2 * gap - 1;
        if (i + gap < 512) piece[i + gap] += piece[i];
        __syncthreads();
      }
    } else {
      for (int gap = 1; gap < 512; gap *= 2) {
        const float before = t >= gap ? piece[t - gap] : 0.0f;
        __syncthreads();  // all have read before any writes
        piece[t] += before;
        __syncthreads();
      }
    }
    if (j < columns) out[blockIdx.x * columns + j] = carry + piece[t];
    carry += piece[511];
    __syncthreads();  // all have read the total
  }
}

__global__ void scan_warps(float* out, const float* x, int rows, int columns) {
  __shared__ float totals[16];
  const int warp = threadIdx.x / 32, lane = Warp::rank();
  float carry = 0.0f;
  for (int first = 0; first < columns; first += 512) {
    const int j = first + threadIdx.x;
    const float v = warp_scan(j < columns ? x[blockIdx.x * columns + j] : 0.0f);
    if (lane == 31) totals[warp] = v;
    __syncthreads();  // every warp's total is written
    const float total = lane < 16 ? totals[lane] : 0.0f, through = warp_scan(total);
    const float before = __shfl_sync(ALL_LANES, through - total, warp);
    if (j < columns) out[blockIdx.x * columns + j] = carry + before + v;
    carry += __shfl_sync(ALL_LANES, through, 31);
    __syncthreads();  // all have read the totals
  }
}

void thread_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  scan_serial<<<parts(rows, 64), 64, 0, stream>>>(out, x, rows, columns);
}

void warp_per_row(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  scan_warp<<<parts(rows, 4), 128, 0, stream>>>(out, x, rows, columns);
}

void hillis_steele(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  scan_shared<false><<<rows, 512, 0, stream>>>(out, x, rows, columns);
}

void brent_kung(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  scan_shared<true><<<rows, 512, 0, stream>>>(out, x, rows, columns);
}

void block_shuffles(float* out, const float* x, int rows, int columns, cudaStream_t stream) {
  scan_warps<<<rows, 512, 0, stream>>>(out, x, rows, columns);
}
