// softmax(q k^T / 8) v for one head, with q [queries, 64] and k, v [keys, 64].
#include "common.cuh"

constexpr int D = 64;
constexpr float SCALE = 0.125f;

// The largest value among LANES neighbouring lanes.
template <int LANES>
__device__ float lanes_max(float value) {
  for (int offset = LANES / 2; offset > 0; offset /= 2)
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, offset));
  return value;
}

// One pass finds the largest score, and another computes the scores again.
__global__ void attend_twice(float* out, const float* q, const float* k, const float* v,
                             int queries, int keys) {
  const int row = thread_index();
  if (row >= queries) return;
  float query[D], sums[D] = {};
#pragma unroll
  for (int d = 0; d < D; d++) query[d] = q[row * D + d] * SCALE;
  float largest = -INFINITY, total = 0;
  for (int j = 0; j < keys; j++) {
    float score = 0;
#pragma unroll
    for (int d = 0; d < D; d++) score += query[d] * k[j * D + d];
    largest = fmaxf(largest, score);
  }
  for (int j = 0; j < keys; j++) {
    float score = 0;
#pragma unroll
    for (int d = 0; d < D; d++) score += query[d] * k[j * D + d];
    const float weight = expf(score - largest);
    total += weight;
#pragma unroll
    for (int d = 0; d < D; d++) sums[d] += weight * v[j * D + d];
  }
#pragma unroll
  for (int d = 0; d < D; d++) out[row * D + d] = sums[d] / total;
}

// A block of 128 threads keeps a query's scores in shared memory.
__global__ void attend_stored(float* out, const float* q, const float* k, const float* v,
                              int keys) {
  extern __shared__ float scores[];
  __shared__ float query[D], maxima[4];
  const int t = threadIdx.x;
  if (t < D) query[t] = q[blockIdx.x * D + t] * SCALE;
  __syncthreads();  // the query is whole
  float largest = -INFINITY;
  for (int j = t; j < keys; j += 128) {
    float score = 0;
    for (int d = 0; d < D; d++) score += query[d] * k[j * D + d];
    scores[j] = score;
    largest = fmaxf(largest, score);
  }
  largest = lanes_max<32>(largest);
  if (t % 32 == 0) maxima[t / 32] = largest;
  __syncthreads();  // each warp has given its largest
  largest = fmaxf(fmaxf(maxima[0], maxima[1]), fmaxf(maxima[2], maxima[3]));
  float total = 0;
  for (int j = t; j < keys; j += 128) {
    scores[j] = expf(scores[j] - largest);
    total += scores[j];
  }
  total = block_sum(total);  // its barriers also publish the weights
  if (t >= D) return;
  float sum = 0;
  for (int j = 0; j < keys; j++) sum += scores[j] * v[j * D + t];
  out[blockIdx.x * D + t] = sum / total;
}

// An online softmax, in which a lane has two of a query's columns.
template <bool IS_CAUSAL>
__global__ void attend_online(float* out, const float* q, const float* k, const float* v,
                              int queries, int keys) {
  const int row = Warp::row(), lane = Warp::rank();
  if (row >= queries) return;
  const auto pair = [&](const float* p, int i) {
    return reinterpret_cast<const float2*>(p + i * D)[lane];
  };
  const float2 query = pair(q, row);
  float2 sum = {0, 0};
  float largest = -INFINITY, total = 0;
  for (int j = 0; j < (IS_CAUSAL ? row + 1 : keys); j++) {
    const float2 key = pair(k, j), value = pair(v, j);
    const float score = warp_sum(query.x * key.x + query.y * key.y) * SCALE;
    const float next = fmaxf(largest, score);
    const float decay = __expf(largest - next), weight = __expf(score - next);
    total = total * decay + weight;
    sum = {sum.x * decay + weight * value.x, sum.y * decay + weight * value.y};
    largest = next;
  }
  reinterpret_cast<float2*>(out + row * D)[lane] = {sum.x / total, sum.y / total};
}

// Each of 32 threads has a query, and they share tiles of 32 keys and values.
__global__ void attend_shared_keys(float* out, const float* q, const float* k, const float* v,
                                   int n) {
  __shared__ float k_tile[32][D], v_tile[32][D];
  const int row = thread_index();
  float query[D], sums[D] = {}, largest = -INFINITY, total = 0;
#pragma unroll
  for (int d = 0; d < D; d++) query[d] = q[min(row, n - 1) * D + d] * SCALE;
  for (int first = 0; first <= blockIdx.x * 32; first += 32) {
    for (int i = threadIdx.x; i < min(32, n - first) * D; i += 32) {
      k_tile[i / D][i % D] = k[first * D + i];
      v_tile[i / D][i % D] = v[first * D + i];
    }
    __syncthreads();  // the tiles are whole
    for (int j = 0; j < 32 && first + j <= min(row, n - 1); j++) {
      float score = 0;
#pragma unroll
      for (int d = 0; d < D; d++) score += query[d] * k_tile[j][d];
      const float next = fmaxf(largest, score);
      const float decay = expf(largest - next), weight = expf(score - next);
      total = total * decay + weight;
#pragma unroll
      for (int d = 0; d < D; d++) sums[d] = sums[d] * decay + weight * v_tile[j][d];
      largest = next;
    }
    __syncthreads();  // all have read them
  }
  if (row >= n) return;
#pragma unroll
  for (int d = 0; d < D; d++) out[row * D + d] = sums[d] / total;
}

// A block has 16 * R queries, and takes 64 keys a step. A thread has R by 4 scores and outputs.
template <int R, bool IS_CAUSAL>
__global__ void __launch_bounds__(256) attend_tiles(float* out, const float* q, const float* k,
                                                    const float* v, int queries, int keys) {
  // The weights take the keys' place, to stay within 48 KB.
  __shared__ float4 q_tile[16 * R][17], k_tile[64][17], v_tile[64][16];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16, top = blockIdx.x * 16 * R;
  for (int i = y; i < 16 * R; i += 16) q_tile[i][x] = quads(q)[min(top + i, queries - 1) * 16 + x];
  float largest[R], totals[R] = {}, sums[R][4] = {};
  for (int r = 0; r < R; r++) largest[r] = -INFINITY;
  const int end = IS_CAUSAL ? min(keys, top + 16 * R) : keys;
  for (int first = 0; first < end; first += 64) {
#pragma unroll
    for (int i = 0; i < 64; i += 16) {
      const int at = min(first + i + y, keys - 1) * 16 + x;
      k_tile[i + y][x] = quads(k)[at];
      v_tile[i + y][x] = quads(v)[at];
    }
    __syncthreads();  // the tiles are whole
    float scores[R][4] = {};
#pragma unroll 4
    for (int d = 0; d < 16; d++) {
      for (int c = 0; c < 4; c++) {
        const float4 b = k_tile[x + 16 * c][d];
        for (int r = 0; r < R; r++) {
          const float4 a = q_tile[y * R + r][d];
          scores[r][c] += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
        }
      }
    }
    __syncthreads();  // all have read the keys
#pragma unroll
    for (int r = 0; r < R; r++) {
      const int last = IS_CAUSAL ? min(top + y * R + r, keys - 1) : keys - 1;
      float next = largest[r];
      for (int c = 0; c < 4; c++) {
        scores[r][c] = first + x + 16 * c <= last ? scores[r][c] * SCALE : -INFINITY;
        next = fmaxf(next, scores[r][c]);
      }
      next = lanes_max<16>(next);
      const float decay = __expf(largest[r] - next);
      largest[r] = next;
      totals[r] *= decay;
      for (int c = 0; c < 4; c++) {
        scores[r][c] = __expf(scores[r][c] - next);
        totals[r] += scores[r][c];
        sums[r][c] *= decay;
      }
      k_tile[y * R + r][x] = {scores[r][0], scores[r][1], scores[r][2], scores[r][3]};
    }
    __syncthreads();  // the weights are whole
#pragma unroll 4
    for (int j = 0; j < 16; j++) {
#pragma unroll
      for (int r = 0; r < R; r++) {
        const float4 p = k_tile[y * R + r][j];
        const float weights[4] = {p.x, p.y, p.z, p.w};
        for (int c = 0; c < 4; c++) {
          const float4 value = v_tile[j + 16 * c][x];
          sums[r][0] += weights[c] * value.x;
          sums[r][1] += weights[c] * value.y;
          sums[r][2] += weights[c] * value.z;
          sums[r][3] += weights[c] * value.w;
        }
      }
    }
    __syncthreads();  // all have read the weights and values
  }
#pragma unroll
  for (int r = 0; r < R; r++) {
    for (int offset = 8; offset > 0; offset /= 2)
      totals[r] += __shfl_xor_sync(ALL_LANES, totals[r], offset);
    const int row = top + y * R + r;
    const float s = 1 / totals[r];
    if (row < queries)
      quads(out)[row * 16 + x] = {sums[r][0] * s, sums[r][1] * s, sums[r][2] * s, sums[r][3] * s};
  }
}

void thread_per_query(float* out, const float* q, const float* k, const float* v, int queries,
                      int keys, cudaStream_t stream) {
  attend_twice<<<parts(queries, 64), 64, 0, stream>>>(out, q, k, v, queries, keys);
}

void block_per_query(float* out, const float* q, const float* k, const float* v, int queries,
                     int keys, cudaStream_t stream) {
  attend_stored<<<queries, 128, keys * sizeof(float), stream>>>(out, q, k, v, keys);
}

void warp_per_query(float* out, const float* q, const float* k, const float* v, int queries,
                    int keys, cudaStream_t stream) {
  attend_online<false><<<parts(queries, 8), 256, 0, stream>>>(out, q, k, v, queries, keys);
}

void flash_tiles(float* out, const float* q, const float* k, const float* v, int queries, int keys,
                 cudaStream_t stream) {
  attend_tiles<2, false><<<parts(queries, 32), 256, 0, stream>>>(out, q, k, v, queries, keys);
}

void causal_warps(float* out, const float* q, const float* k, const float* v, int n,
                  cudaStream_t stream) {
  attend_online<true><<<parts(n, 4), 128, 0, stream>>>(out, q, k, v, n, n);
}

void causal_shared_keys(float* out, const float* q, const float* k, const float* v, int n,
                        cudaStream_t stream) {
  attend_shared_keys<<<parts(n, 32), 32, 0, stream>>>(out, q, k, v, n);
}

void causal_flash_tiles(float* out, const float* q, const float* k, const float* v, int n,
                        cudaStream_t stream) {
  attend_tiles<1, true><<<parts(n, 16), 256, 0, stream>>>(out, q, k, v, n, n);
}
