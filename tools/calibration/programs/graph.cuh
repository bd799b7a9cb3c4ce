// Times launches as the course does: back to back, in a CUDA graph.
#pragma once

#include "common.cuh"

// Nanoseconds for each launch(i), which must use the stream `capture`. Replays use `stream`.
template <class Launch>
double graph_ns(int launches, Launch launch, cudaStream_t capture = cudaStreamPerThread,
                cudaStream_t stream = cudaStreamPerThread) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  finish();
  check(cudaStreamBeginCapture(capture, cudaStreamCaptureModeRelaxed));
  for (int i = 0; i < launches; ++i) launch(i);
  check(cudaStreamEndCapture(capture, &graph));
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

// A process's first graphs replay faster than later ones, once it also launches outside them on two
// streams, as PyTorch does. This uses them up, and prints their times, in which a step should show.
inline void settle() {
  cudaStream_t capture;
  check(cudaStreamCreateWithFlags(&capture, cudaStreamNonBlocking));
  float* x = allocate<float>(64 * kMegabyte);
  auto launch = [=](int i) { randomise<<<1024, 256, 0, capture>>>(x + (i << 18)); };
  printf("settling, ns a launch:");
  for (int graph = 0; graph < 24; ++graph) {
    for (int i = 0; i < 2; ++i) randomise<<<1024, 256, 0, cudaStreamLegacy>>>(x);
    finish();
    launch(0);
    printf(" %.0f", graph_ns(64, launch, capture, cudaStreamLegacy));
  }
  printf("\n");
  check(cudaFree(x));
}
