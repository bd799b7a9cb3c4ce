// Reads of tables at places that the data decide.
#include <cstdint>

#include "common.cuh"

// The first place in [low, high) whose key is at least the query, or else high.
__device__ inline int bisect(const int* keys, int low, int high, int query) {
  while (low < high) {
    const int middle = (low + high) / 2;
    if (keys[middle] < query)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

__global__ void search(int* out, const int* keys, const int* queries, int n, int size) {
  const int i = thread_index();
  if (i < n) out[i] = bisect(keys, 0, size, queries[i]);
}

// Every search takes the same steps, so four can have loads in flight. n is a multiple of 4.
__global__ void search_four(int4* __restrict__ out, const int* __restrict__ keys,
                            const int4* __restrict__ queries, int fours, int size) {
  const int i = thread_index();
  if (i >= fours) return;
  const int4 loaded = queries[i];
  const int query[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
  int at[4] = {};
  for (int left = size; left > 1; left -= left / 2)
    for (int k = 0; k < 4; k++) at[k] += keys[at[k] + left / 2] < query[k] ? left / 2 : 0;
  for (int k = 0; k < 4; k++) at[k] += keys[at[k]] < query[k];
  out[i] = make_int4(at[0], at[1], at[2], at[3]);
}

// The last key of each stretch is in shared memory, which takes the first steps.
template <int PIVOTS>
__global__ void search_pivots(int* out, const int* keys, const int* queries, int n, int size) {
  __shared__ int pivots[PIVOTS];
  const int stretch = parts(size, PIVOTS);
  for (int k = threadIdx.x; k < PIVOTS; k += blockDim.x)
    pivots[k] = keys[min((k + 1) * stretch, size) - 1];
  __syncthreads();  // the pivots are whole
  for (int i = thread_index(); i < n; i += thread_count()) {
    const int query = queries[i], low = min(bisect(pivots, 0, PIVOTS, query) * stretch, size);
    out[i] = bisect(keys, low, min(low + stretch, size), query);
  }
}

void search_bisect(int* out, const int* keys, const int* queries, int n, int size,
                   cudaStream_t stream) {
  search<<<parts(n, 256), 256, 0, stream>>>(out, keys, queries, n, size);
}

void search_four_at_once(int* out, const int* keys, const int* queries, int n, int size,
                         cudaStream_t stream) {
  search_four<<<parts(n / 4, 128), 128, 0, stream>>>(
      reinterpret_cast<int4*>(out), keys, reinterpret_cast<const int4*>(queries), n / 4, size);
}

void search_shared_pivots(int* out, const int* keys, const int* queries, int n, int size,
                          cudaStream_t stream) {
  search_pivots<2048><<<2 * SMS, 1024, 0, stream>>>(out, keys, queries, n, size);
}

// The mean of the table's rows that each bag names.
template <class Team>
__global__ void bag_mean(float* out, const float* table, const int* ids, int bags, int length,
                         int depth) {
  const int bag = Team::row();
  if (bag >= bags) return;
  for (int d = Team::rank(); d < depth; d += Team::size()) {
    float sum = 0.0f;
    for (int k = 0; k < length; k++) sum += table[ids[bag * length + k] * depth + d];
    out[bag * depth + d] = sum / length;
  }
}

// The lanes hold the bag's ids, of which there are at most 32. The depth is a multiple of 128.
__global__ void bag_mean_four(float* __restrict__ out, const float* __restrict__ table,
                              const int* __restrict__ ids, int bags, int length, int depth) {
  const int bag = Warp::row(), lane = Warp::rank();
  if (bag >= bags) return;
  const int own = lane < length ? ids[bag * length + lane] : 0;
  const float share = 1.0f / length;
  for (int d = lane; d < depth / 4; d += 32) {
    float4 sum = make_float4(0, 0, 0, 0);
#pragma unroll 4
    for (int k = 0; k < length; k++) {
      const float4 v = quads(table + __shfl_sync(ALL_LANES, own, k) * depth)[d];
      sum = make_float4(sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w);
    }
    quads(out + bag * depth)[d] =
        make_float4(sum.x * share, sum.y * share, sum.z * share, sum.w * share);
  }
}

void bag_per_thread(float* out, const float* table, const int* ids, int bags, int length, int depth,
                    cudaStream_t stream) {
  bag_mean<Thread><<<parts(bags, 128), 128, 0, stream>>>(out, table, ids, bags, length, depth);
}

void bag_per_block(float* out, const float* table, const int* ids, int bags, int length, int depth,
                   cudaStream_t stream) {
  bag_mean<Block><<<bags, 128, 0, stream>>>(out, table, ids, bags, length, depth);
}

void bag_per_warp_quads(float* out, const float* table, const int* ids, int bags, int length,
                        int depth, cudaStream_t stream) {
  bag_mean_four<<<parts(bags, 8), 256, 0, stream>>>(out, table, ids, bags, length, depth);
}

// Product quantisation: a vector's distance is the sum of one entry from each book of the table.
constexpr int CODEWORDS = 256;

__device__ inline float code_distance(const float* table, const uint8_t* code, int books) {
  float sum = 0.0f;
  for (int book = 0; book < books; book++) sum += table[book * CODEWORDS + code[book]];
  return sum;
}

__global__ void distances(float* out, const float* table, const uint8_t* codes, int n, int books) {
  const int i = thread_index();
  if (i < n) out[i] = code_distance(table, codes + i * books, books);
}

__global__ void distances_shared(float* out, const float* table, const uint8_t* codes, int n,
                                 int books) {
  extern __shared__ float staged[];
  for (int k = threadIdx.x; k < books * CODEWORDS; k += blockDim.x) staged[k] = table[k];
  __syncthreads();  // the table is whole
  const int i = thread_index();
  if (i < n) out[i] = code_distance(staged, codes + i * books, books);
}

// With exactly 16 books, a vector's code is one load.
__global__ void distances_sixteen(float* __restrict__ out, const float* __restrict__ table,
                                  const uint4* __restrict__ codes, int n) {
  __shared__ float held[16 * CODEWORDS];
  for (int k = threadIdx.x; k < 16 * CODEWORDS; k += blockDim.x) held[k] = table[k];
  __syncthreads();  // the table is whole
  for (int i = thread_index(); i < n; i += thread_count()) {
    const uint4 code = codes[i];
    const unsigned words[4] = {code.x, code.y, code.z, code.w};
    float sum = 0.0f;
#pragma unroll
    for (int book = 0; book < 16; book++)
      sum += held[book * CODEWORDS + (words[book / 4] >> (book % 4 * 8) & 255)];
    out[i] = sum;
  }
}

void codes_global_table(float* out, const float* table, const uint8_t* codes, int n, int books,
                        cudaStream_t stream) {
  distances<<<parts(n, 192), 192, 0, stream>>>(out, table, codes, n, books);
}

void codes_shared_table(float* out, const float* table, const uint8_t* codes, int n, int books,
                        cudaStream_t stream) {
  distances_shared<<<parts(n, 256), 256, books * CODEWORDS * sizeof(float), stream>>>(
      out, table, codes, n, books);
}

void codes_sixteens(float* out, const float* table, const uint8_t* codes, int n, int books,
                    cudaStream_t stream) {
  distances_sixteen<<<2 * SMS, 512, 0, stream>>>(out, table, reinterpret_cast<const uint4*>(codes),
                                                 n);
}
