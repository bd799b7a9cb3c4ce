// Counts in 256 bins, and rows added at given places. Both add to an output of zeros.
#include "common.cuh"

__global__ void count_global(int* out, const int* x, int n) {
  const int i = thread_index();
  if (i < n) atomicAdd(out + x[i], 1);
}

__global__ void count_matched(int* out, const int* x, int n) {
  const int i = thread_index(), bin = i < n ? x[i] : -1;
  const unsigned peers = __match_any_sync(ALL_LANES, bin);
  if (bin >= 0 && Warp::rank() == __ffs(peers) - 1) atomicAdd(out + bin, __popc(peers));
}

__global__ void count_shared(int* out, const int* x, int n) {
  __shared__ int counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();  // the counts are zero
  for (int i = thread_index(); i < n; i += thread_count()) atomicAdd(counts + x[i], 1);
  __syncthreads();  // the counts are final
  if (counts[threadIdx.x] > 0) atomicAdd(out + threadIdx.x, counts[threadIdx.x]);
}

void global_atomics(int* out, const int* x, int n, cudaStream_t stream) {
  count_global<<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void warp_aggregated(int* out, const int* x, int n, cudaStream_t stream) {
  count_matched<<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void shared_many_blocks(int* out, const int* x, int n, cudaStream_t stream) {
  count_shared<<<parts(n, 256), 256, 0, stream>>>(out, x, n);
}

void shared_grid_stride(int* out, const int* x, int n, cudaStream_t stream) {
  count_shared<<<SMS * 4, 256, 0, stream>>>(out, x, n);
}

template <class Team>
__global__ void scatter_rows(float* out, const float* x, const int* places, int n, int width) {
  const int row = Team::row();
  if (row >= n) return;
  float* to = out + places[row] * width;
  for (int j = Team::rank(); j < width; j += Team::size()) atomicAdd(to + j, x[row * width + j]);
}

void scatter_thread_per_row(float* out, const float* x, const int* places, int n, int width,
                            cudaStream_t stream) {
  scatter_rows<Thread><<<parts(n, 256), 256, 0, stream>>>(out, x, places, n, width);
}

void scatter_warp_per_row(float* out, const float* x, const int* places, int n, int width,
                          cudaStream_t stream) {
  scatter_rows<Warp><<<parts(n, 8), 256, 0, stream>>>(out, x, places, n, width);
}

void scatter_block_per_row(float* out, const float* x, const int* places, int n, int width,
                           cudaStream_t stream) {
  scatter_rows<Block><<<n, 128, 0, stream>>>(out, x, places, n, width);
}
