__global__ void one_per_thread_kernel(const float* x, float* out, int n) {
  int index = threadIdx.x + blockDim.x * blockIdx.x;
  if (index >= n) return;
  float sigmoid = 1 / (1 + expf(-x[index]));
  out[index] = x[index] * sigmoid;
}

void one_per_thread(const float* x, float* out, int n, cudaStream_t stream) {
  const int threads = 256;
  const int blocks = (n + threads - 1) / threads;  // n / threads, rounded up
  one_per_thread_kernel<<<blocks, threads, 0, stream>>>(x, out, n);
}
