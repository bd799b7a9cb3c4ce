// Launchers for test_host_code.py. Each of the first kind returns 0, or the line that was wrong.
#include <cooperative_groups.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(condition) \
  if (!(condition)) return __LINE__
#define OK(call) EXPECT((call) == cudaSuccess)
#define OR_EXIT(call) \
  if ((call) != cudaSuccess) exit(1)

__constant__ int table[4];
__device__ int total = 7;
__managed__ int shared_by_both = 5;

__global__ void add_kernel(int* x, int amount) { x[threadIdx.x] += amount; }
__global__ void __launch_bounds__(64) bounded_kernel(int* x) { x[threadIdx.x] = 1; }
__global__ void symbols_kernel() { total += table[1] + table[3] + shared_by_both++; }

__global__ void shared_kernel(int* x) {
  __shared__ int fixed[256];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x] = dynamic[threadIdx.x] = x[0];
  __syncthreads();
  if (threadIdx.x == 0) x[0] = fixed[x[1]] + dynamic[x[1]];
}

// It holds 96 values at once, so 1,024 threads would need more registers than there are.
__global__ void greedy_kernel(volatile int* x) {
  int values[96];
#pragma unroll
  for (int i = 0; i < 96; i++) values[i] = x[i];
#pragma unroll
  for (int i = 0; i < 96; i++) x[i] = values[95 - i];
}

__global__ void rank_kernel(int* x) {
  x[blockIdx.x] = cooperative_groups::this_cluster().block_rank();
}

__global__ void __cluster_dims__(2) pairs_kernel(int* x) {
  x[blockIdx.x] = cooperative_groups::this_cluster().block_rank();
}

int fetch(const int* x) {
  int value = -1;
  cudaDeviceSynchronize();
  cudaMemcpy(&value, x, sizeof value, cudaMemcpyDefault);
  return value;
}

int launches(int* x) {
  int amount = 2;
  void* arguments[] = {&x, &amount};
  add_kernel<<<1, 4>>>(x, 1);
  OK(cudaLaunchKernel((void*)add_kernel, 1, 4, arguments, 0, cudaStreamPerThread));
  EXPECT(fetch(x + 3) == 3);
  OK(cudaLaunchCooperativeKernel((void*)add_kernel, 1, 4, arguments));
  EXPECT(fetch(x + 3) == 5);
  return 0;
}

int clusters(int* x) {
  pairs_kernel<<<4, 1>>>(x);
  EXPECT(fetch(x + 2) == 0 && fetch(x + 3) == 1);
  pairs_kernel<<<3, 1>>>(x);
  EXPECT(cudaGetLastError() == cudaErrorInvalidClusterSize);

  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config = {16, 1, 0, nullptr, &cluster, 1};
  OK(cudaLaunchKernelEx(&config, rank_kernel, x));
  EXPECT(fetch(x + 7) == 3);
  cluster.val.clusterDim = {16, 1, 1};
  EXPECT(cudaLaunchKernelEx(&config, rank_kernel, x) == cudaErrorInvalidClusterSize);
  cudaGetLastError();
  return 0;
}

int refusals(int* x) {
  for (dim3 block : {dim3(0), dim3(1025), dim3(1, 1, 65), dim3(64, 32)}) {
    add_kernel<<<1, block>>>(x, 1);
    EXPECT(cudaGetLastError() != cudaSuccess);
  }
  add_kernel<<<dim3(1, 65536), 1>>>(x, 1);
  EXPECT(cudaGetLastError() != cudaSuccess);
  add_kernel<<<1, 1, 49153>>>(x, 1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
  greedy_kernel<<<1, 1024>>>(x);
  EXPECT(cudaGetLastError() == cudaErrorLaunchOutOfResources);
  void* arguments[] = {&x};
  const cudaError_t error = cudaLaunchCooperativeKernel((void*)bounded_kernel, 9999, 64, arguments);
  EXPECT(error == cudaErrorCooperativeLaunchTooLarge && cudaGetLastError() == error);
  EXPECT(fetch(x) == 0);
  return 0;
}

int last_error(int* x) {
  EXPECT(cudaSetDevice(99) == cudaErrorInvalidDevice);
  OK(cudaMemset(x, 0, 4));
  EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);
  OK(cudaGetLastError());
  EXPECT(!strcmp(cudaGetErrorName(cudaErrorInvalidDevice), "cudaErrorInvalidDevice"));
  EXPECT(!strcmp(cudaGetErrorString(cudaErrorInvalidDevice), "invalid device ordinal"));
  return 0;
}

int opting_in(int* x) {
  constexpr auto kMost = cudaFuncAttributeMaxDynamicSharedMemorySize;
  EXPECT(cudaFuncSetAttribute(shared_kernel, kMost, 227 * 1024) == cudaErrorInvalidValue);
  cudaGetLastError();
  OK(cudaFuncSetAttribute(shared_kernel, kMost, 100000));
  shared_kernel<<<1, 32, 100000>>>(x);
  OK(cudaGetLastError());
  shared_kernel<<<1, 32, 100001>>>(x);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
  int blocks = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, shared_kernel, 32, 100000));
  EXPECT(blocks == 2);
  return 0;
}

int occupancy(int* x) {
  cudaFuncAttributes greedy, bounded;
  OK(cudaFuncGetAttributes(&greedy, greedy_kernel));
  OK(cudaFuncGetAttributes(&bounded, bounded_kernel));
  EXPECT(greedy.numRegs > 96 && greedy.numRegs <= 128 && greedy.maxThreadsPerBlock == 512);
  EXPECT(bounded.maxThreadsPerBlock == 64 && bounded.sharedSizeBytes == 0);
  int blocks = 0, threads = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, greedy_kernel, 128, 0));
  EXPECT(blocks == 4);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add_kernel, 32, 0));
  EXPECT(blocks == 32);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add_kernel, 96, 20000));
  EXPECT(blocks == 11);
  cudaDeviceProp card;
  OK(cudaGetDeviceProperties(&card, 0));
  OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, add_kernel));
  EXPECT(threads == 1024 && blocks == 2 * card.multiProcessorCount);
  EXPECT(card.major == 9 && card.sharedMemPerBlockOptin == 232448 && card.maxGridSize[1] == 65535);
  return 0;
}

int streams_and_events(int* x) {
  cudaStream_t first, second;
  cudaEvent_t start, end;
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  float milliseconds = 0;
  EXPECT(cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorInvalidResourceHandle);
  cudaGetLastError();

  OK(cudaEventRecord(start, first));
  add_kernel<<<1, 1, 0, first>>>(x, 1);
  OK(cudaEventRecord(end, first));
  OK(cudaStreamWaitEvent(second, end));
  add_kernel<<<1, 1, 0, second>>>(x, 2);
  bool was_called = false;
  OK(cudaLaunchHostFunc(second, [](void* flag) { *(bool*)flag = true; }, &was_called));
  OK(cudaStreamSynchronize(second));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(was_called && milliseconds > 0 && fetch(x) == 3);
  for (cudaEvent_t event : {start, end}) OK(cudaEventDestroy(event));
  for (cudaStream_t stream : {first, second}) OK(cudaStreamDestroy(stream));
  return 0;
}

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes;
  cudaPointerGetAttributes(&attributes, pointer);
  return attributes.type;
}

int kinds_of_memory(int* x) {
  int *pinned, *mapped, *managed, *pooled;
  std::vector<int> own(1024);
  OK(cudaHostAlloc(&pinned, 8, cudaHostAllocMapped));
  OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
  OK(cudaMallocManaged(&managed, 8));
  OK(cudaMallocAsync(&pooled, 8, 0));
  EXPECT(type_of(own.data()) == cudaMemoryTypeUnregistered);
  OK(cudaHostRegister(own.data(), 4096, cudaHostRegisterMapped));
  EXPECT(type_of(x + 1) == cudaMemoryTypeDevice && type_of(pooled) == cudaMemoryTypeDevice);
  EXPECT(type_of(pinned + 1) == cudaMemoryTypeHost && type_of(managed) == cudaMemoryTypeManaged);

  pinned[0] = managed[0] = own[0] = 10;
  for (int* each : {mapped, managed, own.data()}) add_kernel<<<1, 1>>>(each, 1);
  OK(cudaDeviceSynchronize());
  EXPECT(pinned[0] == 11 && managed[0] == 11 && own[0] == 11);

  EXPECT(cudaFree(managed + 1) == cudaErrorInvalidValue);
  EXPECT(cudaMalloc(&mapped, size_t(1) << 50) == cudaErrorMemoryAllocation);
  cudaGetLastError();
  OK(cudaHostUnregister(own.data()));
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
  OK(cudaFreeAsync(pooled, 0));
  OK(cudaFree(nullptr));
  return 0;
}

int copies(int* x) {
  const int rows[2][3] = {{1, 2, 3}, {4, 5, 6}};
  int* pitched;
  size_t pitch;
  OK(cudaMallocPitch(&pitched, &pitch, 12, 2));
  OK(cudaMemcpy2D(pitched, pitch, rows, 12, 12, 2, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(pitched + 1, pitch, 0, 4, 2));
  OK(cudaMemcpy2DAsync(x, 12, pitched, pitch, 12, 2, cudaMemcpyDeviceToDevice));
  int back[6];
  OK(cudaMemcpy(back, x, sizeof back, cudaMemcpyDeviceToHost));
  const int expected[] = {1, 0, 3, 4, 0, 6};
  EXPECT(std::equal(back, back + 6, expected));
  OK(cudaFree(pitched));
  return 0;
}

int symbols(int* x) {
  const int values[] = {10, 20, 30};
  int before = 0, *address;
  size_t bytes;
  OK(cudaMemcpyToSymbol(table, values, sizeof values, sizeof(int)));
  OK(cudaMemcpyFromSymbol(&before, total, sizeof before));
  EXPECT(before == 7 && shared_by_both == 5);
  shared_by_both = 100;
  symbols_kernel<<<1, 1>>>();
  OK(cudaGetSymbolAddress((void**)&address, total));
  EXPECT(fetch(address) == 147 && shared_by_both == 101);
  OK(cudaGetSymbolSize(&bytes, table));
  EXPECT(bytes == 16 && cudaGetSymbolSize(&bytes, before) == cudaErrorInvalidSymbol);
  cudaGetLastError();
  return 0;
}

// Mistakes. x has 128 elements.

void too_many_threads(int* x) { bounded_kernel<<<1, 65>>>(x); }

__global__ void crowded_kernel(int* x) {
  __shared__ int fixed[256];
  fixed[threadIdx.x] = 1;
  x[0] = fixed[x[1]];
}

void too_much_shared(int* x) { crowded_kernel<<<1, 1, 49000>>>(x); }

void long_memset(int* x) { cudaMemset(x + 1, 0, 512); }
void long_symbol(int* x) { cudaMemcpyToSymbol(table, x, 20, 0, cudaMemcpyDeviceToDevice); }

void swapped_copy(int* x) {
  int host[4] = {};
  cudaMemcpy(host, x, 16, cudaMemcpyHostToDevice);
}

void wrong_kind(int* x) { cudaMemcpy(x, x + 4, 16, cudaMemcpyHostToDevice); }

int reads_argument(int* x) { return x[5]; }

void writes_between_launches(int* x) {
  add_kernel<<<1, 1>>>(x, 1);
  x[0] = 3;
  add_kernel<<<1, 1>>>(x, 1);
}

void fills_own_buffer(int* x) {
  int* buffer;
  cudaMalloc(&buffer, 4096);
  memset(buffer, 0, 4096 - fetch(x));
}

void passes_a_static(int* x) {
  static int counts[4];
  add_kernel<<<1, 1>>>(counts, 1);
}

void passes_the_heap(int* x) { add_kernel<<<1, 1>>>(std::vector<int>(4).data(), 1); }

void uses_what_it_freed(int* x) {
  int* buffer;
  cudaMalloc(&buffer, 4);
  cudaFree(buffer);
  add_kernel<<<1, 1>>>(buffer, 1);
}

void exits_after_a_fault(int* x) {
  add_kernel<<<1, 129>>>(x, 1);
  OR_EXIT(cudaGetLastError());
  if (fetch(x + 127) != 99) abort();
}

void exits_without_graphs(int* x) {
  cudaGraph_t graph;
  OR_EXIT(cudaGraphCreate(&graph, 0));
  exit(2);
}

void crashes(int* x) { *(volatile int*)(uintptr_t)(fetch(x) + 8) = 1; }
