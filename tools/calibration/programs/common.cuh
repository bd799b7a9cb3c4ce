// What every program needs: error checks, output, random memory and the SM's clock.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

constexpr size_t kMegabyte = 1 << 20, kGigabyte = 1 << 30;

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

inline void finish() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

// Goes into the record. Flushed, so that a later failure does not lose it.
inline void report(const char* name, double value) {
  if (std::isfinite(value)) {
    printf("constant %s %.10g\n", name, std::round(value * 1000) / 1000);
  } else {
    printf("could not measure %s\n", name);
  }
  fflush(stdout);
}

// Only printed.
inline void note(const char* what, double value) { printf("%s: %.3f\n", what, value); }

inline int attribute(cudaDeviceAttr which) {
  int value;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline int multiprocessors() { return attribute(cudaDevAttrMultiProcessorCount); }

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

struct Point {
  double x, y;
};

// The y at which the curve first reaches x, or NaN.
inline double interpolate(const std::vector<Point>& curve, double x) {
  for (size_t i = 1; i < curve.size(); ++i) {
    Point a = curve[i - 1], b = curve[i];
    if (a.x < x && x <= b.x) return std::lerp(a.y, b.y, (x - a.x) / (b.x - a.x));
  }
  return NAN;
}

__device__ inline unsigned scramble(unsigned x) {
  x = (x ^ (x >> 16)) * 0x9e3779b1u;
  x = (x ^ (x >> 15)) * 0x85ebca6bu;
  return x ^ (x >> 16);
}

__device__ inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline unsigned shared_address(const void* p) { return __cvta_generic_to_shared(p); }

__device__ inline long long nanoseconds() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

template <class T>
T* allocate(size_t bytes) {
  T* memory;
  check(cudaMalloc(&memory, bytes));
  return memory;
}

template <class T>
std::vector<T> download(const T* memory, size_t count) {
  finish();
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

__global__ void randomise(float* x) {
  x[thread_index()] = int(scramble(thread_index())) * 0x1p-31f;
}

// Floats in [-1, 1]: zeros draw less power, and can run faster. Takes a multiple of 1024 bytes.
template <class T = float>
T* random_buffer(size_t bytes) {
  float* memory = allocate<float>(bytes);
  randomise<<<bytes / 1024, 256>>>(memory);
  finish();
  return reinterpret_cast<T*>(memory);
}

// Kernels leave each block's time here, and their results, which keeps the work alive.
__device__ double block_cycles[1024];
__device__ float results[1024];

inline double mean_block_cycles(int blocks) {
  void* address;
  check(cudaGetSymbolAddress(&address, block_cycles));
  std::vector<double> cycles = download(static_cast<double*>(address), blocks);
  return std::reduce(cycles.begin(), cycles.end()) / blocks;
}

__global__ void multiply_and_add(int rounds, double* gigahertz) {
  float x = threadIdx.x * 1e-3f;
  long long start_ns = nanoseconds(), start = clock64();
#pragma unroll 64
  for (int i = 0; i < rounds; ++i) x = fmaf(x, x, -1.9f);
  if (thread_index() == 0) *gigahertz = double(clock64() - start) / (nanoseconds() - start_ns);
  results[threadIdx.x] = x;
}

inline double gigahertz() {
  double* result = allocate<double>(sizeof(double));
  for (int i = 0; i < 4; ++i) multiply_and_add<<<multiprocessors(), 1024>>>(1 << 21, result);
  return download(result, 1)[0];
}
