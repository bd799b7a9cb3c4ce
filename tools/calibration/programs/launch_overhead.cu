// What a launch adds to the time of its warps, and what it costs to fetch their instructions.
#include "chase.cuh"
#include "graph.cuh"

constexpr int kLaunches = 256;

// The least that a kernel does: it reads its parameters, loads and stores.
template <bool Dependent>
__global__ void copy_a_line(const float* x, float* y) {
  if (Dependent) asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
  y[thread_index()] = x[thread_index()];
}

template <int Length>
__global__ void straight_line(const float* x, float* y) {
  float chains[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) chains[i] = x[thread_index()] + i;
#pragma unroll
  for (int i = 0; i < Length; ++i) chains[i % 8] = fmaf(chains[i % 8], chains[i % 8], 0.001f * i);
#pragma unroll
  for (int i = 1; i < 8; ++i) chains[0] += chains[i];
  y[thread_index()] = chains[0];
}

// A warp on each SM. Its few lines stay in L2.
double launch_ns(void (*kernel)(const float*, float*), bool overlaps = false) {
  static float *x = random_buffer(kMegabyte), *y = random_buffer(kMegabyte);
  cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {.gridDim = dim3(multiprocessors()), .blockDim = dim3(32)};
  config.stream = cudaStreamPerThread;
  config.attrs = &overlap;
  config.numAttrs = overlaps;
  return graph_ns(kLaunches, [&](int) { check(cudaLaunchKernelEx(&config, kernel, x, y)); });
}

int main() {
  double clock = gigahertz(), load_ns = chase_latency(From::kL2) / clock;
  note("before settling, ns", launch_ns(copy_a_line<false>));
  settle();
  report("launch_us", (launch_ns(copy_a_line<false>) - load_ns) / 1000);
  report("dependent_launch_us", (launch_ns(copy_a_line<true>, true) - load_ns) / 1000);
  double shortest = launch_ns(straight_line<64>);
  note("cycles for each of 256 more instructions", (launch_ns(straight_line<320>) - shortest) * clock / 256);
  note("cycles for each of 1024 more instructions", (launch_ns(straight_line<1088>) - shortest) * clock / 1024);
  note("cycles for each of 4096 more instructions", (launch_ns(straight_line<4160>) - shortest) * clock / 4096);
}
