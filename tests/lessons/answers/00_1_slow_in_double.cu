__global__ void one_per_thread_kernel(const float* x, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double v = x[i];
    out[i] = v / (1.0 + exp(-v));
  }
}

void one_per_thread(const float* x, float* out, int n, cudaStream_t stream) {
  const int threads = 256;
  const int blocks = (n + threads - 1) / threads;  // n / threads, rounded up
  one_per_thread_kernel<<<blocks, threads, 0, stream>>>(x, out, n);
}
