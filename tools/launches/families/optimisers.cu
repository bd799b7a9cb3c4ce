// One step from parameters p, gradients g and moments m and v. The inputs must not change, so out
// takes the new p and the new moments, one after another.
#include <cuda_bf16.h>

#include <cmath>

#include "common.cuh"

constexpr float RATE = 0.01f, DECAY = 0.1f, BETA1 = 0.9f, BETA2 = 0.999f, EPSILON = 1e-8f;

// The formulas as a paper gives them, whose literals make the arithmetic 64-bit.
__global__ void adam_literal(float* out, const float* p, const float* g, const float* m,
                             const float* v, int n, int step) {
  const int i = thread_index();
  if (i >= n) return;
  const float first = 0.9 * m[i] + (1 - 0.9) * g[i];
  const float second = 0.999 * v[i] + (1 - 0.999) * g[i] * g[i];
  const float m_hat = first / (1 - pow(0.9, double(step)));
  const float v_hat = second / (1 - pow(0.999, double(step)));
  out[i] = p[i] - 0.01 * (m_hat / (sqrtf(v_hat) + 1e-8) + 0.1 * p[i]);
  out[n + i] = first;
  out[2 * n + i] = second;
}

// The bias corrections are the same for every value, so the host works them out.
struct Adam {
  float gain1, gain2;
  explicit Adam(int step)
      : gain1(1 / (1 - powf(BETA1, step))), gain2(1 / (1 - powf(BETA2, step))) {}
  __device__ void update(float& p, float g, float& m, float& v) const {
    m = BETA1 * m + (1 - BETA1) * g;
    v = BETA2 * v + (1 - BETA2) * g * g;
    p -= RATE * (m * gain1 / (sqrtf(v * gain2) + EPSILON) + DECAY * p);
  }
};

template <class Team>
__global__ void adam_chunk(float* out, const float* p, const float* g, const float* m,
                           const float* v, int n, int chunk, Adam adam) {
  const int start = Team::row() * chunk, end = min(start + chunk, n);
  for (int i = start + Team::rank(); i < end; i += Team::size()) {
    float value = p[i], first = m[i], second = v[i];
    adam.update(value, g[i], first, second);
    out[i] = value;
    out[n + i] = first;
    out[2 * n + i] = second;
  }
}

// n is a multiple of 4.
__global__ void adam_four(float* __restrict__ out, const float* __restrict__ p,
                          const float* __restrict__ g, const float* __restrict__ m,
                          const float* __restrict__ v, int n, Adam adam) {
  for (int i = thread_index(); i < n / 4; i += thread_count()) {
    float4 value = quads(p)[i], first = quads(m)[i], second = quads(v)[i];
    const float4 gradient = quads(g)[i];
    adam.update(value.x, gradient.x, first.x, second.x);
    adam.update(value.y, gradient.y, first.y, second.y);
    adam.update(value.z, gradient.z, first.z, second.z);
    adam.update(value.w, gradient.w, first.w, second.w);
    quads(out)[i] = value;
    quads(out + n)[i] = first;
    quads(out + 2 * n)[i] = second;
  }
}

void adam_double_literals(float* out, const float* p, const float* g, const float* m,
                          const float* v, int n, int step, cudaStream_t stream) {
  adam_literal<<<parts(n, 256), 256, 0, stream>>>(out, p, g, m, v, n, step);
}

void adam_chunk_per_thread(float* out, const float* p, const float* g, const float* m,
                           const float* v, int n, int step, cudaStream_t stream) {
  adam_chunk<Thread><<<parts(n, 16 * 128), 128, 0, stream>>>(out, p, g, m, v, n, 16, Adam(step));
}

void adam_chunk_per_block(float* out, const float* p, const float* g, const float* m,
                          const float* v, int n, int step, cudaStream_t stream) {
  adam_chunk<Block><<<parts(n, 65536), 512, 0, stream>>>(out, p, g, m, v, n, 65536, Adam(step));
}

void adam_quads(float* out, const float* p, const float* g, const float* m, const float* v, int n,
                int step, cudaStream_t stream) {
  adam_four<<<8 * SMS, 256, 0, stream>>>(out, p, g, m, v, n, Adam(step));
}

__global__ void nesterov(float* out, const float* p, const __nv_bfloat16* g, const float* m,
                         int n) {
  for (int i = thread_index(); i < n; i += thread_count()) {
    const float gradient = __bfloat162float(g[i]) + DECAY * p[i];
    const float velocity = BETA1 * m[i] + gradient;
    out[i] = p[i] - RATE * (gradient + BETA1 * velocity);
    out[n + i] = velocity;
  }
}

void nesterov_per_value(float* out, const float* p, const __nv_bfloat16* g, const float* m, int n,
                        cudaStream_t stream) {
  nesterov<<<parts(n, 256), 256, 0, stream>>>(out, p, g, m, n);
}

void nesterov_one_block(float* out, const float* p, const __nv_bfloat16* g, const float* m, int n,
                        cudaStream_t stream) {
  nesterov<<<1, 1024, 0, stream>>>(out, p, g, m, n);
}

// Momentum, with each row's gradient scaled to the length of its weights.
template <class Team>
__global__ void lars(float* out, const float* p, const float* g, const float* m, int rows,
                     int columns) {
  if (Team::row() >= rows) return;
  const int start = Team::row() * columns + Team::rank(), end = (Team::row() + 1) * columns;
  float p_squares = 0.0f, g_squares = 0.0f;
  for (int i = start; i < end; i += Team::size()) {
    p_squares += p[i] * p[i];
    g_squares += g[i] * g[i];
  }
  const float length = sqrtf(Team::sum(p_squares));
  const float trust = length / (sqrtf(Team::sum(g_squares)) + EPSILON);
  for (int i = start; i < end; i += Team::size()) {
    const float velocity = BETA1 * m[i] + trust * g[i];
    out[i] = p[i] - RATE * velocity;
    out[rows * columns + i] = velocity;
  }
}

void lars_thread_per_row(float* out, const float* p, const float* g, const float* m, int rows,
                         int columns, cudaStream_t stream) {
  lars<Thread><<<parts(rows, 64), 64, 0, stream>>>(out, p, g, m, rows, columns);
}

void lars_warp_per_row(float* out, const float* p, const float* g, const float* m, int rows,
                       int columns, cudaStream_t stream) {
  lars<Warp><<<parts(rows, 4), 128, 0, stream>>>(out, p, g, m, rows, columns);
}

void lars_block_per_row(float* out, const float* p, const float* g, const float* m, int rows,
                        int columns, cudaStream_t stream) {
  lars<Block><<<rows, 384, 0, stream>>>(out, p, g, m, rows, columns);
}
