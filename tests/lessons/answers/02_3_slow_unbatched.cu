#include <course/reduce.cuh>
#include <course/silu.cuh>

#ifndef THREADS
#define THREADS 256
#endif
#ifndef BATCH
#define BATCH 9
#endif

// Calls use(i, x[i]) for each i below n that is this thread's. The template lets `use` be any
// function, of whatever type.
template <class Use>
__device__ void for_each_value(const float* x, int n, Use use) {
  for (int start = threadIdx.x; start < n; start += BATCH * THREADS) {
    float values[BATCH];
    for (int k = 0; k < BATCH; k++) {
      int i = start + k * THREADS;
      if (i < n) {
        values[k] = x[i];
        use(i, values[k]);
      }
    }
  }
}

__global__ void loads_in_flight_kernel(const float* x, const float* weight, const float* bias,
                                       float* out, int C, int HW, int G, float eps) {
  const int n = C / G * HW, first_channel = blockIdx.x % G * (C / G);
  x += size_t(blockIdx.x) * n;
  out += size_t(blockIdx.x) * n;

  // [&](...) { ... } is a function that can see, and change, the variables around it.
  float sum = 0.0f, squares = 0.0f;
  for_each_value(x, n, [&](int, float v) { sum += v; });
  const float mean = course::block_sum(sum) / n;

  for_each_value(x, n, [&](int, float v) { squares += (v - mean) * (v - mean); });
  const float rstd = rsqrtf(course::block_sum(squares) / n + eps);

  for_each_value(x, n, [&](int i, float v) {
    const int channel = first_channel + i / HW;
    out[i] = course::silu((v - mean) * rstd * weight[channel] + bias[channel]);
  });
}

void loads_in_flight(const float* x, const float* weight, const float* bias, float* out, int N,
                     int C, int HW, int G, float eps, cudaStream_t stream) {
  loads_in_flight_kernel<<<N * G, THREADS, 0, stream>>>(x, weight, bias, out, C, HW, G, eps);
}
