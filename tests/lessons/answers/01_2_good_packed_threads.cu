constexpr int THREADS = 256;  // constexpr: known when the cell is compiled

// x is [rows, columns] and out is [rows]. Block b sums row b.
__global__ void tree_kernel(const float* x, float* out, int columns) {
  __shared__ float partial[THREADS];
  const float* row = x + blockIdx.x * columns;
  const int t = threadIdx.x;

  float sum = 0.0f;
  for (int i = t; i < columns; i += THREADS) sum += row[i];
  partial[t] = sum;
  __syncthreads();  // every slot is written before any is read

  for (int stride = 1; stride < blockDim.x; stride *= 2) {
    int slot = 2 * stride * t;
    if (slot < THREADS) partial[slot] += partial[slot + stride];
    __syncthreads();
  }

  if (t == 0) out[blockIdx.x] = partial[0];
}

void tree(const float* x, float* out, int rows, int columns, cudaStream_t stream) {
  tree_kernel<<<rows, THREADS, 0, stream>>>(x, out, columns);
}
