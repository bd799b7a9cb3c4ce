// What a launch adds to the time of its warps.
#include "chase.cuh"
#include "graph.cuh"

constexpr int kLaunches = 256;

// The least that a kernel does: it reads its parameters, loads and stores.
template <bool Dependent>
__global__ void copy_a_line(const float* x, float* y) {
  if (Dependent)
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
  y[thread_index()] = x[thread_index()];
}

// A warp on each SM. As in the course's timings, each launch has memory of its own, from DRAM.
double launch_ns(void (*kernel)(const float*, float*), bool overlaps = false) {
  static float *x = random_buffer(kLaunches * kMegabyte), *y = random_buffer(kLaunches * kMegabyte);
  static float* other = random_buffer(kLaunches * kMegabyte);
  cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {.gridDim = dim3(multiprocessors()), .blockDim = dim3(32)};
  config.stream = cudaStreamPerThread;
  config.attrs = &overlap;
  config.numAttrs = overlaps;
  auto launch = [&](int i) {
    if (i == 0) read_all<<<kLaunches * 1024, 256, 0, cudaStreamPerThread>>>(other);
    size_t first = i * kMegabyte / sizeof(float);
    check(cudaLaunchKernelEx(&config, kernel, x + first, y + first));
  };
  return graph_ns(kLaunches, launch) - graph_ns(1, launch) / kLaunches;  // less the emptying of L2
}

int main() {
  double load_ns = chase_latency(From::kDram) / gigahertz();
  settle();
  report("launch_us", (launch_ns(copy_a_line<false>) - load_ns) / 1000);
  report("dependent_launch_us", (launch_ns(copy_a_line<true>, true) - load_ns) / 1000);
}
