// Two things that cards have from Hopper (compute capability 9) on: clusters of blocks, and
// launches that overlap the end of the kernel before. For older cards the device functions compile
// to nothing, and a launcher must ask for no cluster.
#pragma once

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define COURSE_ON_HOPPER(code) code
#else
#define COURSE_ON_HOPPER(code)
#endif

namespace course {

inline int card_attribute(cudaDeviceAttr attribute) {
  int device, value;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

inline bool has_clusters() {
#ifdef __CUDA_ARCH_LIST__
  // A new card can run code that was compiled for older ones only, without these instructions.
  constexpr int compiled_for[] = {__CUDA_ARCH_LIST__};
  if (compiled_for[sizeof compiled_for / sizeof(int) - 1] < 900) return false;
#endif
  return card_attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
}

// Those of `launch`, below. It returns how many there are.
inline unsigned set_attributes(cudaLaunchAttribute (&attributes)[2], int cluster_blocks,
                               bool early) {
  unsigned count = 0;
  if (early && has_clusters()) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (cluster_blocks > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {unsigned(cluster_blocks), 1, 1};
  }
  return count;
}

// <<<blocks, threads, shared_bytes, stream>>> in clusters of `cluster_blocks`. With `early`, the
// blocks may start before the previous kernel has finished, so the kernel must call
// wait_for_previous_kernel() before it touches global memory. If `shared_bytes` varies between
// launches, give its `most` too, so that one thread cannot lower the limit under another's launch.
template <class Arguments>
void launch(void (*kernel)(Arguments), int blocks, int threads, int cluster_blocks, bool early,
            cudaStream_t stream, Arguments arguments, size_t shared_bytes = 0, size_t most = 0) {
  if (shared_bytes) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         most ? most : shared_bytes);
  }
  cudaLaunchAttribute attributes[2];
  const unsigned count = set_attributes(attributes, cluster_blocks, early);
  const cudaLaunchConfig_t config = {dim3(blocks), dim3(threads), shared_bytes,
                                     stream,       attributes,    count};
  cudaLaunchKernelEx(&config, kernel, arguments);
}

__device__ inline void wait_for_previous_kernel() {
  COURSE_ON_HOPPER(cudaGridDependencySynchronize());
}

// If the next kernel is launched early, its blocks may now take their places, and wait there.
__device__ inline void let_next_kernel_start() {
  COURSE_ON_HOPPER(cudaTriggerProgrammaticLaunchCompletion());
}

// A barrier for the whole cluster, in two halves so that work can go between them.
__device__ inline void cluster_arrive() { COURSE_ON_HOPPER(__cluster_barrier_arrive()); }
__device__ inline void cluster_wait() { COURSE_ON_HOPPER(__cluster_barrier_wait()); }

// Arrives without waiting for this thread's earlier writes to land.
__device__ inline void cluster_arrive_relaxed() {
  COURSE_ON_HOPPER(__cluster_barrier_arrive_relaxed());
}

// The same shared variable, in another block of the cluster.
template <class T>
__device__ T* in_block(T* shared, int rank) {
  COURSE_ON_HOPPER(shared = static_cast<T*>(__cluster_map_shared_rank(shared, rank)));
  return shared;
}

}  // namespace course
