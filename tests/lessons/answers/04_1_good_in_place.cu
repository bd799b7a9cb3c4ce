#include <course/require.cuh>
#include <course/silu.cuh>

__global__ void in_vectors_kernel(const float* x, float* out, int n) {
  const float4* x4 = reinterpret_cast<const float4*>(x);
  float4* out4 = reinterpret_cast<float4*>(out);
  const int i = blockIdx.x * blockDim.x + threadIdx.x;

  if (4 * i + 3 < n) {
    float4 v = x4[i];
    v.x = course::silu(v.x);
    v.y = course::silu(v.y);
    v.z = course::silu(v.z);
    v.w = course::silu(v.w);
    out4[i] = v;
  }

  const int tail = n / 4 * 4;  // the first few threads also take one leftover float each
  if (i < n % 4) out[tail + i] = course::silu(x[tail + i]);
}

void in_vectors(const float* x, float* out, int n, cudaStream_t stream) {
  course::require(size_t(x) % 16 == 0 && size_t(out) % 16 == 0, "tensors aligned to 16 bytes");
  in_vectors_kernel<<<n / 1024 + 1, 256, 0, stream>>>(x, out, n);
}
