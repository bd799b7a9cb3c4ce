#include <course/reduce.cuh>
#include <course/require.cuh>
#include <course/silu.cuh>

constexpr int THREADS = 384, PER_THREAD = 3;

// One block owns one group, of n floats or n / 4 vectors.
__global__ void in_registers_kernel(const float* x, const float* weight, const float* bias,
                                    float* out, int C, int HW, int G, float eps) {
  const int n = C / G * HW, first_channel = blockIdx.x % G * (C / G);
  const float4* x4 = reinterpret_cast<const float4*>(x + size_t(blockIdx.x) * n);
  float4* out4 = reinterpret_cast<float4*>(out + size_t(blockIdx.x) * n);
  auto holds = [=](int k) { return threadIdx.x + k * THREADS < n / 4; };

  float4 v[PER_THREAD];
  for (int k = 0; k < PER_THREAD; k++) {
    if (holds(k)) {
      v[k] = x4[k * THREADS + threadIdx.x];
    } else {
      v[k] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    }
  }

  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < PER_THREAD; k++) sum += (v[k].x + v[k].y) + (v[k].z + v[k].w);
  const float mean = course::block_sum(sum) / n;

  float squares = 0.0f;
  for (int k = 0; k < PER_THREAD; k++) {
    if (holds(k)) {
      squares += (v[k].x - mean) * (v[k].x - mean);
      squares += (v[k].y - mean) * (v[k].y - mean);
      squares += (v[k].z - mean) * (v[k].z - mean);
      squares += (v[k].w - mean) * (v[k].w - mean);
    }
  }
  const float rstd = rsqrtf(course::block_sum(squares) / n + eps);

#pragma unroll
  for (int k = 0; k < PER_THREAD; k++) {
    if (!holds(k)) continue;
    const int i = threadIdx.x + k * THREADS, channel = first_channel + i / (HW / 4);
    const float scale = rstd * weight[channel], shift = bias[channel];
    auto finish = [=](float value) { return course::silu((value - mean) * scale + shift); };
    out4[i] = make_float4(finish(v[k].x), finish(v[k].y), finish(v[k].z), finish(v[k].w));
  }
}

void in_registers(const float* x, const float* weight, const float* bias, float* out, int N, int C,
                  int HW, int G, float eps, cudaStream_t stream) {
  course::require(size_t(x) % 16 == 0 && size_t(out) % 16 == 0, "tensors aligned to 16 bytes");
  course::require(HW % 4 == 0, "H * W to be a multiple of 4, so that a vector has one channel");
  course::require(C / G * HW <= THREADS * PER_THREAD * 4, "a group that fits in the registers");
  in_registers_kernel<<<N * G, THREADS, 0, stream>>>(x, weight, bias, out, C, HW, G, eps);
}
