// A loss for each row of logits [rows, classes]: cross entropy, or KL divergence from a teacher.
#include <cfloat>

#include "common.cuh"

__device__ float largest(Thread, float value) { return value; }

__device__ float largest(Warp, float value) {
  for (int offset = 16; offset > 0; offset /= 2)
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, offset));
  return value;
}

// A block_sum always follows, whose barriers keep two calls apart.
__device__ float largest(Block, float value) {
  __shared__ float partial[32];
  value = largest(Warp{}, value);
  if (Warp::rank() == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();  // all warps have written before any reads
  return largest(Warp{}, Warp::rank() < blockDim.x / 32 ? partial[Warp::rank()] : -FLT_MAX);
}

template <class Team>
__device__ float log_sum_exp(const float* x, int classes) {
  float top = -FLT_MAX, sum = 0.0f;
  for (int j = Team::rank(); j < classes; j += Team::size()) top = fmaxf(top, x[j]);
  top = largest(Team{}, top);
  for (int j = Team::rank(); j < classes; j += Team::size()) sum += expf(x[j] - top);
  return top + logf(Team::sum(sum));
}

template <class Team>
__global__ void entropy(float* out, const float* logits, const int* labels, int rows, int classes) {
  const int row = Team::row();
  if (row >= rows) return;
  const float* x = logits + row * classes;
  const float normaliser = log_sum_exp<Team>(x, classes);
  if (Team::rank() == 0) out[row] = normaliser - x[labels[row]];
}

// One pass: the sum is rescaled as the maximum grows. With QUADS, classes are a multiple of 4.
template <bool QUADS>
__global__ void entropy_one_pass(float* out, const float* logits, const int* labels, int classes) {
  const float* x = logits + blockIdx.x * classes;
  float top = -FLT_MAX, sum = 0.0f;
  if constexpr (QUADS) {
    for (int j = threadIdx.x; j < classes / 4; j += blockDim.x) {
      const float4 v = quads(x)[j];
      const float next = fmaxf(top, fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w)));
      sum = sum * __expf(top - next) + __expf(v.x - next) + __expf(v.y - next) +
            __expf(v.z - next) + __expf(v.w - next);
      top = next;
    }
  } else {
    for (int j = threadIdx.x; j < classes; j += blockDim.x) {
      const float v = x[j], next = fmaxf(top, v);
      sum = sum * expf(top - next) + expf(v - next);
      top = next;
    }
  }
  const float overall = largest(Block{}, top);
  sum = block_sum(sum * expf(top - overall));
  if (threadIdx.x == 0) out[blockIdx.x] = overall + logf(sum) - x[labels[blockIdx.x]];
}

void entropy_thread(float* out, const float* logits, const int* labels, int rows, int classes,
                    cudaStream_t stream) {
  entropy<Thread><<<parts(rows, 256), 256, 0, stream>>>(out, logits, labels, rows, classes);
}

void entropy_warp(float* out, const float* logits, const int* labels, int rows, int classes,
                  cudaStream_t stream) {
  entropy<Warp><<<parts(rows, 4), 128, 0, stream>>>(out, logits, labels, rows, classes);
}

void entropy_block(float* out, const float* logits, const int* labels, int rows, int classes,
                   cudaStream_t stream) {
  entropy<Block><<<rows, 1024, 0, stream>>>(out, logits, labels, rows, classes);
}

void entropy_online(float* out, const float* logits, const int* labels, int rows, int classes,
                    cudaStream_t stream) {
  entropy_one_pass<false><<<rows, 256, 0, stream>>>(out, logits, labels, classes);
}

void entropy_online_quads(float* out, const float* logits, const int* labels, int rows, int classes,
                          cudaStream_t stream) {
  entropy_one_pass<true><<<rows, 512, 0, stream>>>(out, logits, labels, classes);
}

template <class Team>
__global__ void kl(float* out, const float* teacher, const float* student, int rows, int classes) {
  const int row = Team::row();
  if (row >= rows) return;
  const float *t = teacher + row * classes, *s = student + row * classes;
  const float t_normaliser = log_sum_exp<Team>(t, classes);
  const float s_normaliser = log_sum_exp<Team>(s, classes);
  float sum = 0.0f;
  for (int j = Team::rank(); j < classes; j += Team::size()) {
    const float p = expf(t[j] - t_normaliser), q = expf(s[j] - s_normaliser);
    sum += p * logf(p / q);
  }
  sum = Team::sum(sum);
  if (Team::rank() == 0) out[row] = sum;
}

// A warp holds both rows, of at most 1024 classes, so each is read once.
__global__ void kl_held(float* out, const float* __restrict__ teacher,
                        const float* __restrict__ student, int rows, int classes) {
  const int row = Warp::row();
  if (row >= rows) return;
  float t[32], s[32], t_top = -FLT_MAX, s_top = -FLT_MAX;
#pragma unroll
  for (int k = 0; k < 32; k++) {
    const int j = 32 * k + Warp::rank();
    t[k] = j < classes ? teacher[row * classes + j] : -FLT_MAX;
    s[k] = j < classes ? student[row * classes + j] : -FLT_MAX;
    t_top = fmaxf(t_top, t[k]), s_top = fmaxf(s_top, s[k]);
  }
  t_top = largest(Warp{}, t_top), s_top = largest(Warp{}, s_top);
  float t_sum = 0.0f, s_sum = 0.0f, gap = 0.0f;
#pragma unroll
  for (int k = 0; k < 32; k++) {
    const float weight = __expf(t[k] - t_top);
    t_sum += weight, s_sum += __expf(s[k] - s_top);
    gap += weight * (t[k] - s[k]);
  }
  t_sum = warp_sum(t_sum), s_sum = warp_sum(s_sum), gap = warp_sum(gap);
  if (Warp::rank() == 0) out[row] = gap / t_sum + s_top - t_top + logf(s_sum / t_sum);
}

void kl_thread(float* out, const float* teacher, const float* student, int rows, int classes,
               cudaStream_t stream) {
  kl<Thread><<<parts(rows, 128), 128, 0, stream>>>(out, teacher, student, rows, classes);
}

void kl_block(float* out, const float* teacher, const float* student, int rows, int classes,
              cudaStream_t stream) {
  kl<Block><<<rows, 256, 0, stream>>>(out, teacher, student, rows, classes);
}

void kl_in_registers(float* out, const float* teacher, const float* student, int rows, int classes,
                     cudaStream_t stream) {
  kl_held<<<parts(rows, 4), 128, 0, stream>>>(out, teacher, student, rows, classes);
}
