#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

__global__ void warp_kernel(const int* x, int* sums, int* scans) {
  __shared__ cub::WarpReduce<int>::TempStorage for_sum[4];
  __shared__ cub::WarpScan<int, 8>::TempStorage for_scan[16];
  const int t = threadIdx.x, i = blockIdx.x * 128 + t;
  const int sum = cub::WarpReduce<int>(for_sum[t / 32]).Sum(x[i]);
  if (t % 32 == 0) sums[i / 32] = sum;
  cub::WarpScan<int, 8>(for_scan[t / 8]).InclusiveSum(x[i], scans[i]);
}
void by_warp(const int* x, int* sums, int* scans, int n) {
  warp_kernel<<<n / 128, 128>>>(x, sums, scans);
}

__global__ void block_kernel(const int* x, int* sums, int* scans, int* sorted) {
  using Load = cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Reduce = cub::BlockReduce<float, 128>;
  using Scan = cub::BlockScan<int, 128>;
  using Sort = cub::BlockRadixSort<int, 128, 4>;
  __shared__ union {
    Load::TempStorage load;
    Reduce::TempStorage reduce;
    Scan::TempStorage scan;
    Sort::TempStorage sort;
  } storage;
  const int first = blockIdx.x * 512;
  int mine[4], scanned[4];
  Load(storage.load).Load(x + first, mine);
  __syncthreads();
  const float sum = Reduce(storage.reduce).Sum(float(mine[0] + mine[1] + mine[2] + mine[3]));
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
  __syncthreads();
  Scan(storage.scan).InclusiveSum(mine, scanned);
  __syncthreads();
  Sort(storage.sort).Sort(mine);
  cub::StoreDirectBlocked(threadIdx.x, scans + first, scanned);
  cub::StoreDirectBlocked(threadIdx.x, sorted + first, mine);
}
void by_block(const int* x, int* sums, int* scans, int* sorted, int n) {
  block_kernel<<<n / 512, 128>>>(x, sums, scans, sorted);
}

// A device algorithm is called once to learn how much storage it needs, and then to run.
template <class Algorithm>
static void with_storage(Algorithm algorithm) {
  void* storage = nullptr;
  size_t bytes = 0;
  algorithm(storage, bytes);
  cudaMalloc(&storage, bytes);
  algorithm(storage, bytes);
  cudaFree(storage);
}

struct IsPositive {
  __device__ bool operator()(int value) const { return value > 0; }
};
struct Square {
  __host__ __device__ int operator()(int value) const { return value * value; }
};

void device_sum(const int* x, int* out, int n) {
  with_storage([&](void* at, size_t& bytes) { cub::DeviceReduce::Sum(at, bytes, x, out, n); });
}
void device_scan(const int* x, int* out, int n) {
  with_storage(
      [&](void* at, size_t& bytes) { cub::DeviceScan::InclusiveSum(at, bytes, x, out, n); });
}
void device_sort(const int* x, int* out, int n) {
  with_storage(
      [&](void* at, size_t& bytes) { cub::DeviceRadixSort::SortKeys(at, bytes, x, out, n); });
}
// The count comes first.
void device_select(const int* x, int* out, int n) {
  with_storage([&](void* at, size_t& bytes) {
    cub::DeviceSelect::If(at, bytes, x, out + 1, out, n, IsPositive());
  });
}
void device_histogram(const int* x, int* out, int n) {
  with_storage([&](void* at, size_t& bytes) {
    cub::DeviceHistogram::HistogramEven(at, bytes, x, out, 21, -100, 100, n);
  });
}
void thrust_squares(const int* x, int* out, int n) {
  const thrust::device_ptr<const int> first(x);
  const thrust::device_vector<int> copy(first, first + n);
  const int sum =
      thrust::transform_reduce(copy.begin(), copy.end(), Square(), 0, cuda::std::plus());
  *thrust::device_ptr<int>(out) = sum;
}

struct Descending {
  __device__ bool operator()(int a, int b) const { return a > b; }
};

// It compares values from beyond a tile, which no thread has written.
void thrust_merge_sort(const int* x, int* out, int n) {
  thrust::copy(thrust::device, x, x + n, out);
  thrust::sort(thrust::device, out, out + n, Descending());
}
