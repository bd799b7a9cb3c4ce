// What it costs to start a kernel that may overlap the one before it.
#include "graph.cuh"

template <bool Early>
__global__ void empty() {
  if (Early) asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;");
}

double launch_us(void (*kernel)(), int blocks, int threads) {
  cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {.gridDim = dim3(blocks), .blockDim = dim3(threads)};
  config.stream = cudaStreamPerThread;
  config.attrs = &overlap;
  config.numAttrs = 1;
  return graph_ns(256, [&](int) { check(cudaLaunchKernelEx(&config, kernel)); }) / 1000;
}

int main() {
  settle();
  report("dependent_launch_us", launch_us(empty<true>, 1, 32));
  note("without launch_dependents, us", launch_us(empty<false>, 1, 32));
  note("a block on every SM, us", launch_us(empty<true>, multiprocessors(), 256));
}
