// Times launches as the course does: back to back, in a CUDA graph.
#pragma once

#include "common.cuh"

// Nanoseconds for each launch(i), which must use the per-thread stream.
template <class Launch>
double graph_ns(int launches, Launch launch) {
  cudaStream_t stream = cudaStreamPerThread;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  finish();
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  for (int i = 0; i < launches; ++i) launch(i);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph));

  cudaEvent_t start, end;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  check(cudaGraphLaunch(executable, stream));
  std::vector<double> times;
  for (int replay = 0; replay < 7; ++replay) {
    check(cudaEventRecord(start, stream));
    check(cudaGraphLaunch(executable, stream));
    check(cudaEventRecord(end, stream));
    finish();
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    times.push_back(milliseconds * 1e6 / launches);
  }
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(end));
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  return median(times);
}

// A process's first graphs replay faster than later ones. This uses them up, and prints their
// times, in which the step should show.
inline void settle() {
  printf("settling, ns a launch:");
  for (int graph = 0; graph < 48; ++graph) {
    float* x = allocate<float>(64 * kMegabyte);
    auto launch = [=](int i) { randomise<<<1024, 256, 0, cudaStreamPerThread>>>(x + (i << 18)); };
    printf(" %.0f", graph_ns(64, launch));
    check(cudaFree(x));
  }
  printf("\n");
}
