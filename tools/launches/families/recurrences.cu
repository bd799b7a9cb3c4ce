// h[t] = a[t] h[t - 1] + b[t] from zero, over [rows, steps] or [batch, steps, channels], and the
// running maximum of rows.
#include "common.cuh"

// Any run of steps takes h to gain * h + offset, which is what lets runs be combined in a scan.
struct Run {
  float gain, offset;

  __device__ float from(float h) const { return gain * h + offset; }
  __device__ Run after(Run earlier) const { return {gain * earlier.gain, from(earlier.offset)}; }
};

__device__ Run scan_lanes(Run run) {
  for (int reach = 1; reach < 32; reach *= 2) {
    const Run earlier{__shfl_up_sync(ALL_LANES, run.gain, reach),
                      __shfl_up_sync(ALL_LANES, run.offset, reach)};
    if (Warp::rank() >= reach) run = run.after(earlier);
  }
  return run;
}

__global__ void row_serial(float* out, const float* a, const float* b, int rows, int steps) {
  const int row = thread_index();
  if (row >= rows) return;
  float h = 0.0f;
  for (int i = row * steps; i < (row + 1) * steps; i++) out[i] = h = a[i] * h + b[i];
}

constexpr int TILE = 512;

__global__ void row_doubling(float* out, const float* a, const float* b, int steps) {
  __shared__ float gains[TILE], offsets[TILE];
  const int t = threadIdx.x;
  float h = 0.0f;
  for (int first = 0; first < steps; first += TILE) {
    const int i = blockIdx.x * steps + first + t;
    const bool inside = first + t < steps;
    Run run = inside ? Run{a[i], b[i]} : Run{1.0f, 0.0f};
    gains[t] = run.gain, offsets[t] = run.offset;
    __syncthreads();  // the tile is whole
    for (int reach = 1; reach < TILE; reach *= 2) {
      if (t >= reach) run = run.after({gains[t - reach], offsets[t - reach]});
      __syncthreads();  // all have read before any writes
      gains[t] = run.gain, offsets[t] = run.offset;
      __syncthreads();  // all have written before any reads
    }
    if (inside) out[i] = run.from(h);
    h = gains[TILE - 1] * h + offsets[TILE - 1];
    __syncthreads();  // all have the carry before the next tile comes
  }
}

__global__ void row_shuffles(float* out, const float* a, const float* b, int rows, int steps) {
  const int row = Warp::row();
  if (row >= rows) return;
  float carry = 0.0f;
  for (int first = 0; first < steps; first += 32) {
    const int t = first + Warp::rank(), i = row * steps + t;
    const float h = scan_lanes(t < steps ? Run{a[i], b[i]} : Run{1.0f, 0.0f}).from(carry);
    if (t < steps) out[i] = h;
    carry = __shfl_sync(ALL_LANES, h, 31);
  }
}

// Steps are a multiple of 128.
__global__ void row_quads(float* __restrict__ out, const float* __restrict__ a,
                          const float* __restrict__ b, int rows, int steps) {
  const int row = Warp::row();
  if (row >= rows) return;
  float carry = 0.0f;
  for (int first = 0; first < steps; first += 128) {
    const int i = (row * steps + first) / 4 + Warp::rank();
    const float4 g = quads(a)[i], v = quads(b)[i];
    const Run one{g.x, v.x}, two = Run{g.y, v.y}.after(one), three = Run{g.z, v.z}.after(two);
    const float last = scan_lanes(Run{g.w, v.w}.after(three)).from(carry);
    const float below = __shfl_up_sync(ALL_LANES, last, 1);
    const float h = Warp::rank() == 0 ? carry : below;
    quads(out)[i] = make_float4(one.from(h), two.from(h), three.from(h), last);
    carry = __shfl_sync(ALL_LANES, last, 31);
  }
}

void thread_per_row(float* out, const float* a, const float* b, int rows, int steps,
                    cudaStream_t stream) {
  row_serial<<<parts(rows, 64), 64, 0, stream>>>(out, a, b, rows, steps);
}

void doubling_in_shared(float* out, const float* a, const float* b, int rows, int steps,
                        cudaStream_t stream) {
  row_doubling<<<rows, TILE, 0, stream>>>(out, a, b, steps);
}

void warp_scan(float* out, const float* a, const float* b, int rows, int steps,
               cudaStream_t stream) {
  row_shuffles<<<parts(rows, 8), 256, 0, stream>>>(out, a, b, rows, steps);
}

void warp_quads(float* out, const float* a, const float* b, int rows, int steps,
                cudaStream_t stream) {
  row_quads<<<parts(rows, 3), 96, 0, stream>>>(out, a, b, rows, steps);
}

__global__ void channel_serial(float* out, const float* a, const float* b, int steps,
                               int channels) {
  const int c = thread_index();
  if (c >= channels) return;
  float h = 0.0f;
  for (int t = 0; t < steps; t++) {
    const int i = (blockIdx.y * steps + t) * channels + c;
    out[i] = h = a[i] * h + b[i];
  }
}

// The loads do not depend on h, so many can be in flight.
template <int AHEAD>
__global__ void channel_batched(float* __restrict__ out, const float* __restrict__ a,
                                const float* __restrict__ b, int steps, int channels) {
  const int c = thread_index();
  if (c >= channels) return;
  float h = 0.0f;
  for (int t = 0; t < steps; t += AHEAD) {
    const int i = (blockIdx.y * steps + t) * channels + c;
    Run runs[AHEAD];
#pragma unroll
    for (int k = 0; k < AHEAD; k++)
      runs[k] = t + k < steps ? Run{a[i + k * channels], b[i + k * channels]} : Run{1.0f, 0.0f};
#pragma unroll
    for (int k = 0; k < AHEAD; k++) {
      h = runs[k].from(h);
      if (t + k < steps) out[i + k * channels] = h;
    }
  }
}

// Each warp sums up a span of time, then replays it from the right state. Channels are a
// multiple of 32.
__global__ void channel_spans(float* __restrict__ out, const float* __restrict__ a,
                              const float* __restrict__ b, int steps, int channels) {
  __shared__ Run spans[32][32];
  const int span = parts(steps, blockDim.y), first = threadIdx.y * span,
            end = min(first + span, steps);
  const int base = blockIdx.y * steps * channels + thread_index();
  Run run{1.0f, 0.0f};
  for (int t = first; t < end; t++)
    run = Run{a[base + t * channels], b[base + t * channels]}.after(run);
  spans[threadIdx.y][threadIdx.x] = run;
  __syncthreads();  // the earlier spans are there
  float h = 0.0f;
  for (int k = 0; k < threadIdx.y; k++) h = spans[k][threadIdx.x].from(h);
  for (int t = first; t < end; t++) {
    const int i = base + t * channels;
    out[i] = h = a[i] * h + b[i];
  }
}

void thread_per_channel(float* out, const float* a, const float* b, int batch, int steps,
                        int channels, cudaStream_t stream) {
  channel_serial<<<dim3(parts(channels, 256), batch), 256, 0, stream>>>(out, a, b, steps, channels);
}

void loads_ahead(float* out, const float* a, const float* b, int batch, int steps, int channels,
                 cudaStream_t stream) {
  channel_batched<16>
      <<<dim3(parts(channels, 32), batch), 32, 0, stream>>>(out, a, b, steps, channels);
}

void split_in_time(float* out, const float* a, const float* b, int batch, int steps, int channels,
                   cudaStream_t stream) {
  channel_spans<<<dim3(channels / 32, batch), dim3(32, 24), 0, stream>>>(out, a, b, steps,
                                                                         channels);
}

__global__ void maximum_serial(float* out, const float* x, int rows, int steps) {
  const int row = thread_index();
  if (row >= rows) return;
  float top = -INFINITY;
  for (int t = 0; t < steps; t++) out[row * steps + t] = top = fmaxf(top, x[row * steps + t]);
}

// A lane with none that far below gets its own value back, which a maximum ignores.
__device__ float maximum_so_far(float value) {
  for (int reach = 1; reach < 32; reach *= 2)
    value = fmaxf(value, __shfl_up_sync(ALL_LANES, value, reach));
  return value;
}

// A thread for each of at most 1024 steps.
__global__ void maximum_shuffles(float* out, const float* x, int steps) {
  __shared__ float of_warps[32];
  const int t = threadIdx.x, warp = t / 32, i = blockIdx.x * steps + t;
  const float top = maximum_so_far(t < steps ? x[i] : -INFINITY);
  if (Warp::rank() == 31) of_warps[warp] = top;
  __syncthreads();  // all warps have written
  if (warp == 0) of_warps[t] = maximum_so_far(t < blockDim.x / 32 ? of_warps[t] : -INFINITY);
  __syncthreads();  // their maxima are scanned
  if (t < steps) out[i] = warp == 0 ? top : fmaxf(top, of_warps[warp - 1]);
}

void maximum_thread(float* out, const float* x, int rows, int steps, cudaStream_t stream) {
  maximum_serial<<<parts(rows, 32), 32, 0, stream>>>(out, x, rows, steps);
}

void maximum_block(float* out, const float* x, int rows, int steps, cudaStream_t stream) {
  maximum_shuffles<<<rows, parts(steps, 32) * 32, 0, stream>>>(out, x, steps);
}
