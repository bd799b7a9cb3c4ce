#include <course/require.cuh>
#include <course/silu.cuh>

__global__ void in_vectors_kernel(const float* x, float* out, int n) {
  const float4* x4 = reinterpret_cast<const float4*>(x);
  float4* out4 = reinterpret_cast<float4*>(out);
  const int i = blockIdx.x * blockDim.x + threadIdx.x;

  if (i < n / 4) {
    const float* v = x + 4 * i;
    out4[i] =
        make_float4(course::silu(v[0]), course::silu(v[1]), course::silu(v[2]), course::silu(v[3]));
  }

  const int tail = n / 4 * 4;  // the first few threads also take one leftover float each
  if (i < n % 4) out[tail + i] = course::silu(x[tail + i]);
}

void in_vectors(const float* x, float* out, int n, cudaStream_t stream) {
  course::require(size_t(x) % 16 == 0 && size_t(out) % 16 == 0, "tensors aligned to 16 bytes");
  in_vectors_kernel<<<n / 1024 + 1, 256, 0, stream>>>(x, out, n);
}
