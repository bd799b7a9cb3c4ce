// Sums whose places depend on the data: points by cluster, weights by bin, and masses on a grid.
#include "common.cuh"

__global__ void add_points(float* out, const float* points, const int* labels, int n,
                           int features) {
  const int i = thread_index();
  if (i >= n) return;
  const int label = labels[i];
  for (int f = 0; f < features; f++)
    atomicAdd(out + label * features + f, points[i * features + f]);
}

__global__ void add_features(float* out, const float* points, const int* labels, int n,
                             int features) {
  const int i = thread_index();
  if (i < n * features) atomicAdd(out + labels[i / features] * features + i % features, points[i]);
}

__global__ void add_in_shared(float* out, const float* points, const int* labels, int n,
                              int features, int clusters) {
  extern __shared__ float sums[];
  for (int k = threadIdx.x; k < clusters * features; k += blockDim.x) sums[k] = 0.0f;
  __syncthreads();  // cleared before any thread adds
  for (int i = thread_index(); i < n * features; i += thread_count())
    atomicAdd(sums + labels[i / features] * features + i % features, points[i]);
  __syncthreads();  // the block's sums are whole
  for (int k = threadIdx.x; k < clusters * features; k += blockDim.x) atomicAdd(out + k, sums[k]);
}

// Each block searches all the labels for its own, so its atomics stay in shared memory.
__global__ void collect_cluster(float* out, const float* points, const int* labels, int n,
                                int features) {
  extern __shared__ float sums[];
  const int cluster = blockIdx.x, t = threadIdx.x;
  if (t < features) sums[t] = 0.0f;
  __syncthreads();  // cleared before any thread adds
  for (int i = t; i < n; i += blockDim.x)
    if (labels[i] == cluster)
      for (int f = 0; f < features; f++) atomicAdd(sums + f, points[i * features + f]);
  __syncthreads();  // the sums are whole
  if (t < features) out[cluster * features + t] = sums[t];
}

void thread_per_point(float* out, const float* points, const int* labels, int n, int features,
                      int clusters, cudaStream_t stream) {
  add_points<<<parts(n, 256), 256, 0, stream>>>(out, points, labels, n, features);
}

void thread_per_feature(float* out, const float* points, const int* labels, int n, int features,
                        int clusters, cudaStream_t stream) {
  add_features<<<parts(n * features, 128), 128, 0, stream>>>(out, points, labels, n, features);
}

void sums_in_shared(float* out, const float* points, const int* labels, int n, int features,
                    int clusters, cudaStream_t stream) {
  add_in_shared<<<2 * SMS, 768, clusters * features * sizeof(float), stream>>>(
      out, points, labels, n, features, clusters);
}

void block_per_cluster(float* out, const float* points, const int* labels, int n, int features,
                       int clusters, cudaStream_t stream) {
  collect_cluster<<<clusters, 512, features * sizeof(float), stream>>>(out, points, labels, n,
                                                                       features);
}

__global__ void weigh_global(float* out, const int* places, const float* weights, int n) {
  const int i = thread_index();
  if (i < n) atomicAdd(out + places[i], weights[i]);
}

__global__ void weigh_shared(float* out, const int* places, const float* weights, int n, int bins) {
  extern __shared__ float sums[];
  for (int b = threadIdx.x; b < bins; b += blockDim.x) sums[b] = 0.0f;
  __syncthreads();  // cleared before any thread adds
  const int i = thread_index();
  if (i < n) atomicAdd(sums + places[i], weights[i]);
  __syncthreads();  // the block's sums are whole
  for (int b = threadIdx.x; b < bins; b += blockDim.x)
    if (sums[b] != 0.0f) atomicAdd(out + b, sums[b]);
}

// n is a multiple of 4.
__global__ void weigh_per_warp(float* out, const int* __restrict__ places,
                               const float* __restrict__ weights, int n, int bins) {
  extern __shared__ float sums[];
  float* own = sums + threadIdx.x / 32 * bins;
  for (int b = Warp::rank(); b < bins; b += 32) own[b] = 0.0f;
  __syncwarp();  // cleared before any lane adds
  for (int i = thread_index(); i < n / 4; i += thread_count()) {
    const int4 p = reinterpret_cast<const int4*>(places)[i];
    const float4 w = quads(weights)[i];
    atomicAdd(own + p.x, w.x), atomicAdd(own + p.y, w.y);
    atomicAdd(own + p.z, w.z), atomicAdd(own + p.w, w.w);
  }
  __syncthreads();  // every warp's sums are whole
  for (int b = threadIdx.x; b < bins; b += blockDim.x) {
    float total = 0.0f;
    for (int warp = 0; warp < blockDim.x / 32; warp++) total += sums[warp * bins + b];
    atomicAdd(out + b, total);
  }
}

void bins_global(float* out, const int* places, const float* weights, int n, int bins,
                 cudaStream_t stream) {
  weigh_global<<<parts(n, 256), 256, 0, stream>>>(out, places, weights, n);
}

void bins_shared(float* out, const int* places, const float* weights, int n, int bins,
                 cudaStream_t stream) {
  weigh_shared<<<parts(n, 1024), 1024, bins * sizeof(float), stream>>>(out, places, weights, n,
                                                                       bins);
}

void bins_per_warp(float* out, const int* places, const float* weights, int n, int bins,
                   cudaStream_t stream) {
  weigh_per_warp<<<SMS, 512, 16 * bins * sizeof(float), stream>>>(out, places, weights, n, bins);
}

// All four corners of each point's cell are on the grid.
__global__ void splat_points(float* out, const float* points, const float* masses, int n,
                             int side) {
  const int i = thread_index();
  if (i >= n) return;
  const float x = points[2 * i], y = points[2 * i + 1], mass = masses[i];
  const int left = floorf(x), top = floorf(y);
  const float u = x - left, v = y - top;
  float* cell = out + top * side + left;
  atomicAdd(cell, mass * (1.0f - u) * (1.0f - v));
  atomicAdd(cell + 1, mass * u * (1.0f - v));
  atomicAdd(cell + side, mass * (1.0f - u) * v);
  atomicAdd(cell + side + 1, mass * u * v);
}

__global__ void splat_corners(float* out, const float* points, const float* masses, int n,
                              int side) {
  for (int k = thread_index(); k < 4 * n; k += thread_count()) {
    const float2 p = reinterpret_cast<const float2*>(points)[k / 4];
    const int x = int(p.x) + (k & 1), y = int(p.y) + (k >> 1 & 1);
    const float share = (1.0f - fabsf(p.x - x)) * (1.0f - fabsf(p.y - y));
    atomicAdd(out + y * side + x, share * masses[k / 4]);
  }
}

void splat_per_point(float* out, const float* points, const float* masses, int n, int side,
                     cudaStream_t stream) {
  splat_points<<<parts(n, 128), 128, 0, stream>>>(out, points, masses, n, side);
}

void splat_per_corner(float* out, const float* points, const float* masses, int n, int side,
                      cudaStream_t stream) {
  splat_corners<<<1000, 256, 0, stream>>>(out, points, masses, n, side);
}
