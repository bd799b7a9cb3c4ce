#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

// Every launcher takes 1024 elements, and gives as many.
constexpr int kBlocks = 8, kThreads = 128;

template <int SIZE>
__global__ void tile_sum_kernel(const int* x, int* out) {
  const auto tile = cg::tiled_partition<SIZE>(cg::this_thread_block());
  const int i = cg::this_grid().thread_rank();
  out[i] = cg::reduce(tile, x[i], cg::plus<int>());
}
void sums_of_8(const int* x, int* out) { tile_sum_kernel<8><<<kBlocks, kThreads>>>(x, out); }
void sums_of_64(const int* x, int* out) { tile_sum_kernel<64><<<kBlocks, kThreads>>>(x, out); }

__global__ void tile_scan_kernel(const int* x, int* out) {
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  const int i = cg::this_grid().thread_rank();
  out[i] = cg::inclusive_scan(tile, float(x[i]));
}
void scans_of_16(const int* x, int* out) { tile_scan_kernel<<<kBlocks, kThreads>>>(x, out); }

__global__ void labelled_kernel(const int* x, int* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int i = cg::this_grid().thread_rank();
  out[i] = cg::reduce(cg::labeled_partition(warp, i % 4), float(x[i]), cg::greater<float>());
}
void labelled_maxima(const int* x, int* out) { labelled_kernel<<<kBlocks, kThreads>>>(x, out); }

// The lanes that happen to be together share one atomic. out[0] counts, and the values follow.
__global__ void compact_kernel(const int* x, int* out) {
  const int value = x[cg::this_grid().thread_rank()];
  if (value <= 0) return;
  const cg::coalesced_group together = cg::coalesced_threads();
  int first = 0;
  if (together.thread_rank() == 0) first = atomicAdd(out, together.size());
  out[1 + together.shfl(first, 0) + together.thread_rank()] = value;
}
void compact(const int* x, int* out) { compact_kernel<<<kBlocks, kThreads>>>(x, out); }

__global__ void copy_kernel(const int* x, int* out) {
  __shared__ __align__(16) int tile[kThreads];
  const cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, tile, x + blockIdx.x * kThreads, sizeof tile);
  cg::wait(block);
  out[cg::this_grid().thread_rank()] = tile[kThreads - 1 - threadIdx.x];
}
void reversed_blocks(const int* x, int* out) { copy_kernel<<<kBlocks, kThreads>>>(x, out); }

__global__ void grid_kernel(const int* x, int* out) {
  const cg::grid_group grid = cg::this_grid();
  const int i = grid.thread_rank();
  out[i] = x[i];
  grid.sync();
  const int opposite = out[grid.size() - 1 - i];
  grid.sync();
  out[i] = opposite;
}
void reversed_grid(const int* x, int* out) {
  void* arguments[] = {&x, &out};
  cudaLaunchCooperativeKernel((void*)grid_kernel, kBlocks, kThreads, arguments);
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__global__ void __cluster_dims__(4) cluster_kernel(const int* x, int* out) {
  __shared__ int tile[kThreads];
  const cg::cluster_group cluster = cg::this_cluster();
  const int i = cg::this_grid().thread_rank();
  tile[threadIdx.x] = x[i];
  cluster.sync();
  out[i] = cluster.map_shared_rank(tile, 3 - cluster.block_rank())[kThreads - 1 - threadIdx.x];
  cluster.sync();  // no block may leave while another reads its tile
}
#else
__global__ void cluster_kernel(const int*, int*) { __trap(); }
#endif
void reversed_clusters(const int* x, int* out) { cluster_kernel<<<kBlocks, kThreads>>>(x, out); }
