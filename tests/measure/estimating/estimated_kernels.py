"""Small kernels, each with one feature that an estimate must see."""

from course_utils import estimate

N = 1 << 22

SOURCE = r"""
__global__ void scale_kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = 2 * x[i];
}
void scale(const float* x, float* out, int n) { scale_kernel<<<(n + 255) / 256, 256>>>(x, out, n); }
void overrun(const float* x, float* out, int n) {
  scale_kernel<<<n / 256 + 1, 256>>>(x, out, n + 1);
}
void nothing(const float* x, float* out, int n) {}
void cleared_first(const float* x, float* out, int n) {
  cudaMemsetAsync(out, 0, n * sizeof(float));
  scale(x, out, n);
}

__device__ float work(float v, int rounds) {
#pragma unroll 1
  for (int k = 0; k < rounds; k++) v = fmaf(v, 0.999f, 0.5f);
  return v;
}

// Blocks from `first` up to `last` go round `rounds` times, and the rest once.
__global__ void some_kernel(float* out, int first, int last, int rounds) {
  const bool is_long = first <= blockIdx.x && blockIdx.x < last;
  out[blockIdx.x * 128 + threadIdx.x] = work(threadIdx.x, is_long ? rounds : 1);
}
void some(float* out, int blocks, int first, int last, int rounds) {
  some_kernel<<<blocks, 128>>>(out, first, last, rounds);
}

__global__ void triangle_kernel(float* out, int most) {
  out[blockIdx.x * 128 + threadIdx.x] = work(threadIdx.x, most * blockIdx.x / gridDim.x);
}
void triangle(float* out, int blocks, int most) { triangle_kernel<<<blocks, 128>>>(out, most); }

__global__ void rounds_kernel(const int* rounds, float* out) {
  out[blockIdx.x * 128 + threadIdx.x] = work(threadIdx.x, rounds[blockIdx.x]);
}
void by_rounds(const int* rounds, float* out, int blocks) {
  rounds_kernel<<<blocks, 128>>>(rounds, out);
}

__global__ void repair_kernel(const float* x, float* out, int rounds) {
  float v = x[blockIdx.x];
  if (v > 100) {
    v = work(v, rounds);
  }
  out[blockIdx.x * 128 + threadIdx.x] = v;
}
void repair(const float* x, float* out, int blocks) { repair_kernel<<<blocks, 128>>>(x, out, 9000); }
__global__ void sine_kernel(const float* x, float* out) {
  out[blockIdx.x * 256 + threadIdx.x] = sinf(x[blockIdx.x * 256 + threadIdx.x]);
}
void sine(const float* x, float* out, int n) { sine_kernel<<<n / 256, 256>>>(x, out); }

__global__ void shuffle_kernel(int* index, int n, int delay) {
  const unsigned i = blockIdx.x * 256 + threadIdx.x;
  index[i] = (i * 2654435761u >> 7) % n + (work(i, delay) < 0);
}
void shuffle(int* index, int count, int n, int delay) {
  shuffle_kernel<<<count / 256, 256>>>(index, n, delay);
}
__global__ void gather_kernel(const float* x, const int* index, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = x[index[i]];
}
void gather(const float* x, const int* index, float* out, int count) {
  gather_kernel<<<count / 256, 256>>>(x, index, out);
}

__global__ void count_kernel(const float* x, int* count) {
  if (x[blockIdx.x * 256 + threadIdx.x] > 0) atomicAdd(count, 1);
}
void count(const float* x, int* counts, int n) { count_kernel<<<n / 256, 256>>>(x, counts); }
__global__ void bins_kernel(const int* bins, int* counts) {
  atomicAdd(counts + bins[blockIdx.x * 256 + threadIdx.x], 1);
}
void bins(const int* bins, int* counts, int n) { bins_kernel<<<n / 256, 256>>>(bins, counts); }

template <int STEP>
__global__ void shared_bins_kernel(const int* bins, int* counts) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int k = 0; k < 64; k++) atomicAdd(own + (bins[threadIdx.x] + k) % 256, STEP);
  __syncthreads();
  counts[blockIdx.x * 256 + threadIdx.x] = own[threadIdx.x];
}
void shared_bins(const int* bins, int* counts, int step) {
  (step == 1 ? shared_bins_kernel<1> : shared_bins_kernel<2>)<<<4096, 256>>>(bins, counts);
}

__global__ void swap_kernel(int* product) {
  for (int old = *product, seen = ~old; seen != old;) {
    seen = old;
    old = atomicCAS(product, seen, 3 * seen);
  }
}
void swaps(int* product) { swap_kernel<<<1000, 1>>>(product); }

__global__ void every_kernel(float* out, int stride) {
  out[(blockIdx.x * 256 + threadIdx.x) * stride] = 1;
}
void every(float* out, int n, int stride) { every_kernel<<<n / stride / 256, 256>>>(out, stride); }

// nvcc and ptxas unroll it differently, and only its products show by how much.
__global__ void hash_kernel(unsigned long long* x, int rounds) {
  unsigned long long v = x[blockIdx.x * 256 + threadIdx.x];
  for (int k = 0; k < rounds; k++) v = (v ^ v >> 29) * 0xd1342543de82ef95;
  x[blockIdx.x * 256 + threadIdx.x] = v;
}
void hash(void* x, int n) { hash_kernel<<<n / 256, 256>>>((unsigned long long*)x, 256); }

__global__ void queue_kernel(const float* x, float* out, int* next, int tiles) {
  __shared__ int taken;
  while (true) {
    if (threadIdx.x == 0) taken = atomicAdd(next, 1);
    __syncthreads();
    const int tile = taken;
    __syncthreads();
    if (tile >= tiles) return;
    out[tile * 256 + threadIdx.x] = 2 * x[tile * 256 + threadIdx.x];
  }
}
void queue(const float* x, float* out, int* next, int n) {
  queue_kernel<<<528, 256>>>(x, out, next, n / 256);
}

template <bool AS_COUNT>
__global__ void by_word_kernel(const int* word, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (AS_COUNT ? i < *word : *word != 0) out[i] = work(i, 100);
}
void by_word(const int* word, float* out, int n, bool as_count) {
  (as_count ? by_word_kernel<true> : by_word_kernel<false>)<<<n / 256, 256>>>(word, out);
}

// Sums in one long chain, and then as many that wait for memory too.
__global__ void two_phases_kernel(const float* x, float* out) {
  float v = work(threadIdx.x, 10000);
#pragma unroll 1
  for (int k = 0; k < 2000; k++) v += x[k * 2048 + blockIdx.x * 256 + threadIdx.x];
  out[blockIdx.x * 256 + threadIdx.x] = v;
}
void two_phases(const float* x, float* out) { two_phases_kernel<<<8, 256>>>(x, out); }
"""


def time_of(step, *arguments):
    return estimate(step, *arguments).microseconds
