// Rotary position embeddings of x [tokens, heads, depth]. The depth is a multiple of 8.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common.cuh"

// Value d turns with value d + depth / 2, by tables [tokens, depth / 2].
__global__ void halves_value(float* out, const float* x, const float* cosines, const float* sines,
                             int tokens, int heads, int depth) {
  const int i = thread_index(), token = i / (heads * depth), d = i % depth, span = depth / 2;
  if (token >= tokens) return;
  const float partner = d < span ? -x[i + span] : x[i - span];
  out[i] = x[i] * cosines[token * span + d % span] + partner * sines[token * span + d % span];
}

__global__ void halves_head(float* out, const float* x, const float* cosines, const float* sines,
                            int tokens, int heads, int depth) {
  const int head = thread_index(), token = head / heads, span = depth / 2;
  if (token >= tokens) return;
  for (int d = 0; d < span; d++) {
    const float c = cosines[token * span + d], s = sines[token * span + d];
    const float a = x[head * depth + d], b = x[head * depth + span + d];
    out[head * depth + d] = a * c - b * s;
    out[head * depth + span + d] = a * s + b * c;
  }
}

// A thread keeps its four angles for all the heads that it visits.
__global__ void halves_four(float* __restrict__ out, const float* __restrict__ x,
                            const float* __restrict__ cosines, const float* __restrict__ sines,
                            int heads) {
  const int token = blockIdx.x, d = threadIdx.x, span = blockDim.x;
  const float4 c = quads(cosines)[token * span + d], s = quads(sines)[token * span + d];
  for (int head = threadIdx.y; head < heads; head += blockDim.y) {
    const int i = (token * heads + head) * 2 * span + d;
    const float4 a = quads(x)[i], b = quads(x)[i + span];
    quads(out)[i] = make_float4(a.x * c.x - b.x * s.x, a.y * c.y - b.y * s.y, a.z * c.z - b.z * s.z,
                                a.w * c.w - b.w * s.w);
    quads(out)[i + span] = make_float4(a.x * s.x + b.x * c.x, a.y * s.y + b.y * c.y,
                                       a.z * s.z + b.z * c.z, a.w * s.w + b.w * c.w);
  }
}

void halves_per_value(float* out, const float* x, const float* cosines, const float* sines,
                      int tokens, int heads, int depth, cudaStream_t stream) {
  halves_value<<<parts(tokens * heads * depth, 256), 256, 0, stream>>>(out, x, cosines, sines,
                                                                       tokens, heads, depth);
}

void halves_thread_per_head(float* out, const float* x, const float* cosines, const float* sines,
                            int tokens, int heads, int depth, cudaStream_t stream) {
  halves_head<<<parts(tokens * heads, 128), 128, 0, stream>>>(out, x, cosines, sines, tokens, heads,
                                                              depth);
}

void halves_quads(float* out, const float* x, const float* cosines, const float* sines, int tokens,
                  int heads, int depth, cudaStream_t stream) {
  halves_four<<<tokens, dim3(depth / 8, 8), 0, stream>>>(out, x, cosines, sines, heads);
}

// Neighbours turn together, by angles worked out in the kernel.
template <class Real>
__global__ void pairs_each(__nv_bfloat16* out, const __nv_bfloat16* x, int tokens, int heads,
                           int depth) {
  const int i = 2 * thread_index(), token = i / (heads * depth);
  if (token >= tokens) return;
  const Real angle = token / pow(Real(10000), Real(i % depth) / depth);
  const float c = cos(angle), s = sin(angle);
  const float a = __bfloat162float(x[i]), b = __bfloat162float(x[i + 1]);
  out[i] = __float2bfloat16(a * c - b * s);
  out[i + 1] = __float2bfloat16(a * s + b * c);
}

// The cosine and the sine.
__device__ inline float2 turn_of(int token, int pair, int depth) {
  float2 turn;
  sincosf(token * exp2f(-13.28771238f * 2 * pair / depth), &turn.y, &turn.x);  // log2(10000)
  return turn;
}

__device__ inline __nv_bfloat162 turned(__nv_bfloat162 pair, float2 turn) {
  const float2 v = __bfloat1622float2(pair);
  return __floats2bfloat162_rn(v.x * turn.x - v.y * turn.y, v.x * turn.y + v.y * turn.x);
}

__global__ void pairs_heads(__nv_bfloat162* out, const __nv_bfloat162* x, int heads, int depth) {
  const float2 turn = turn_of(blockIdx.x, threadIdx.x, depth);
  for (int head = 0; head < heads; head++) {
    const int i = (blockIdx.x * heads + head) * (depth / 2) + threadIdx.x;
    out[i] = turned(x[i], turn);
  }
}

struct alignas(16) Eight {
  __nv_bfloat162 pairs[4];
};

// The depth is at most 256.
__global__ void pairs_shared(Eight* __restrict__ out, const Eight* __restrict__ x, int heads,
                             int depth) {
  __shared__ float2 turns[128];
  const int token = blockIdx.x, t = threadIdx.x, eights = depth / 8;
  if (t < depth / 2) turns[t] = turn_of(token, t, depth);
  __syncthreads();  // the angles are ready
  for (int j = t; j < heads * eights; j += blockDim.x) {
    Eight v = x[token * heads * eights + j];
    for (int k = 0; k < 4; k++) v.pairs[k] = turned(v.pairs[k], turns[j % eights * 4 + k]);
    out[token * heads * eights + j] = v;
  }
}

void pairs_powf(__nv_bfloat16* out, const __nv_bfloat16* x, int tokens, int heads, int depth,
                cudaStream_t stream) {
  pairs_each<float>
      <<<parts(tokens * heads * depth / 2, 512), 512, 0, stream>>>(out, x, tokens, heads, depth);
}

void pairs_double_angles(__nv_bfloat16* out, const __nv_bfloat16* x, int tokens, int heads,
                         int depth, cudaStream_t stream) {
  pairs_each<double>
      <<<parts(tokens * heads * depth / 2, 256), 256, 0, stream>>>(out, x, tokens, heads, depth);
}

void pairs_head_loop(__nv_bfloat16* out, const __nv_bfloat16* x, int tokens, int heads, int depth,
                     cudaStream_t stream) {
  pairs_heads<<<tokens, depth / 2, 0, stream>>>(reinterpret_cast<__nv_bfloat162*>(out),
                                                reinterpret_cast<const __nv_bfloat162*>(x), heads,
                                                depth);
}

void pairs_shared_angles(__nv_bfloat16* out, const __nv_bfloat16* x, int tokens, int heads,
                         int depth, cudaStream_t stream) {
  pairs_shared<<<tokens, 128, 0, stream>>>(reinterpret_cast<Eight*>(out),
                                           reinterpret_cast<const Eight*>(x), heads, depth);
}

// Each token has its own position, whose row of the cache holds the cosines and then the sines.
__global__ void decode_token(__half* out, const __half* x, const __half* cache,
                             const int* positions, int heads, int depth) {
  const int token = blockIdx.x, span = depth / 2;
  const __half* row = cache + positions[token] * depth;
  for (int j = threadIdx.x; j < heads * span; j += blockDim.x) {
    const int d = j % span, i = (token * heads + j / span) * depth + d;
    const float c = __half2float(row[d]), s = __half2float(row[span + d]);
    const float a = __half2float(x[i]), b = __half2float(x[i + span]);
    out[i] = __float2half(a * c - b * s);
    out[i + span] = __float2half(a * s + b * c);
  }
}

__global__ void decode_pair(__half2* __restrict__ out, const __half2* __restrict__ x,
                            const __half2* __restrict__ cache, const int* __restrict__ positions,
                            int heads) {
  const int token = blockIdx.x, head = blockIdx.y * blockDim.y + threadIdx.y, span = blockDim.x;
  if (head >= heads) return;
  const int i = (token * heads + head) * 2 * span + threadIdx.x;
  const int j = positions[token] * 2 * span + threadIdx.x;
  const __half2 a = x[i], b = x[i + span], c = cache[j], s = cache[j + span];
  out[i] = __hsub2(__hmul2(a, c), __hmul2(b, s));
  out[i + span] = __hfma2(a, s, __hmul2(b, c));
}

void decode_block_per_token(__half* out, const __half* x, const __half* cache, const int* positions,
                            int tokens, int heads, int depth, cudaStream_t stream) {
  decode_token<<<tokens, 512, 0, stream>>>(out, x, cache, positions, heads, depth);
}

void decode_half2(__half* out, const __half* x, const __half* cache, const int* positions,
                  int tokens, int heads, int depth, cudaStream_t stream) {
  decode_pair<<<dim3(tokens, parts(heads, 8)), dim3(depth / 4, 8), 0, stream>>>(
      reinterpret_cast<__half2*>(out), reinterpret_cast<const __half2*>(x),
      reinterpret_cast<const __half2*>(cache), positions, heads);
}
