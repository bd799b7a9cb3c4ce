// The separable block between its two products, and the gradients of that: a bias, the padding, the
// filter and GELU. Activations are [N, L, E], padded as in tile.cuh. It is built once for each
// number of TAPS, so that a thread can slide along a run of one channel with its window in
// registers.
#include <algorithm>
#include <course/detail/passes/chunked.cuh>
#include <course/detail/passes/column_sums.cuh>
#include <course/detail/passes/numbers.cuh>
#include <course/hopper.cuh>

#ifndef TAPS
#define TAPS 9
#endif

namespace course::passes {

constexpr int THREADS = 128, HALO = TAPS / 2, STEP = 8;  // positions that are loaded together
// Channels that a thread of the forward pass takes, if it has the registers.
constexpr int FORWARD_WIDTH = sizeof(Number) == 2 && TAPS <= 21 ? 2 : 1;

// Positions l - HALO to l + STEP + HALO, for the step that starts at l.
template <int WIDTH>
using Window = Floats<WIDTH>[TAPS - 1 + STEP];

template <int WIDTH>
__device__ void slide(Window<WIDTH>& window) {
#pragma unroll
  for (int i = 0; i < TAPS - 1; i++) window[i] = window[i + STEP];
}

struct Filter {
  const Number* wide;  // the first product, without its bias
  const Parameter *before, *taps, *after;
  int N, L, E, run;
  Number* hidden;
  int covered;  // channels, with the padding of `hidden`
  const Number* dhidden;
  Number* dwide;
  float* of_runs;  // [runs, TAPS + 2, padded(E)]: shares of the gradients of taps, before and after

  __host__ __device__ int runs() const { return N * parts_of(L, run); }
  __host__ __device__ unsigned threads(int width) const { return runs() * (covered / width); }
};

// What one thread owns. Neighbouring threads have neighbouring channels.
template <int WIDTH>
struct Run {
  using Values = Floats<WIDTH>;
  using Numbers = Vector<Number, WIDTH>;

  size_t start;  // of its channels in its sample
  int number, sample, channel, first, end, L, pitch;
  Values before, taps[TAPS], after;

  __device__ Run(const Filter& filter, unsigned thread) : L(filter.L), pitch(padded(filter.E)) {
    const unsigned along = parts_of(L, filter.run);
    number = thread / (filter.covered / WIDTH), channel = thread % (filter.covered / WIDTH) * WIDTH;
    sample = number / along, start = size_t(sample) * L * pitch + channel;
    first = number % along * filter.run, end = min(first + filter.run, L);
    if (channel >= pitch) L = 0;  // so that it reads only zeros
    auto own = [&](const Parameter* array, int stride) {
      return Values{}.each([&](float, int j) {
        return channel + j < filter.E ? widen(array[(channel + j) * stride]) : 0.0f;
      });
    };
    before = own(filter.before, 1), after = own(filter.after, 1);
#pragma unroll
    for (int k = 0; k < TAPS; k++) taps[k] = own(filter.taps + k, TAPS);
  }

  __device__ bool has(int l) const { return first <= l && l < end; }
  __device__ bool exists(int l) const { return unsigned(l) < unsigned(L); }

  // COUNT positions from l on. They are fetched a step before they are unpacked.
  template <int COUNT>
  __device__ void fetch(Numbers* to, const Number* from, int l) const {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      to[i] = {};
      if (exists(l + i)) {
        to[i] = Numbers::load(reinterpret_cast<const Numbers*>(from + start + (l + i) * pitch));
      }
    }
  }

  // Each plus `bias`, but for the padding.
  template <int COUNT>
  __device__ void unpack(Values* to, const Numbers* fetched, int l, const Values& bias) const {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      to[i] = fetched[i].floats().each(
          [&](float v, int j) { return exists(l + i) ? v + bias.at[j] : v; });
    }
  }

  // Fills the window for the step before l, and fetches what the step at l adds.
  __device__ void begin(Window<WIDTH>& window, Numbers (&next)[STEP], const Number* wide,
                        int l) const {
    Numbers fetched[TAPS];
    fetch<TAPS - 1>(fetched, wide, l - HALO);
    fetch<STEP>(next, wide, l + HALO);
    unpack<TAPS - 1>(window, fetched, l - HALO, before);
  }

  __device__ void store(Number* to, int l, const Values& values) const {
    reinterpret_cast<Numbers*>(to + start + l * pitch)->store(values.each([](float v, int) {
      return operand(v);
    }));
  }

  __device__ Values filtered(const Window<WIDTH>& window, int i) const {
    return after.each([&](float sum, int j) {
#pragma unroll
      for (int k = 0; k < TAPS; k++) sum += taps[k].at[j] * window[i + k].at[j];
      return sum;
    });
  }
};

template <bool CHUNKED>
__global__ void __launch_bounds__(THREADS) forward(Filter filter) {
  const unsigned thread = blockIdx.x * THREADS + threadIdx.x;
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (thread >= filter.threads(FORWARD_WIDTH)) return;
  const Run<FORWARD_WIDTH> run(filter,
                               filter.threads(FORWARD_WIDTH) - 1 - thread);  // the last are in L2
  Window<FORWARD_WIDTH> window;
  Vector<Number, FORWARD_WIDTH> next[STEP];
  run.begin(window, next, filter.wide, run.first);
#pragma unroll 1
  for (int l = run.first; l < run.end; l += STEP) {
    run.unpack<STEP>(window + TAPS - 1, next, l + HALO, run.before);
    if (l + STEP < run.end) run.fetch<STEP>(next, filter.wide, l + STEP + HALO);
#pragma unroll
    for (int i = 0; i < STEP; i++) {
      const auto values = run.filtered(window, i).each([](float v, int) { return activation(v); });
      if (l + i >= run.end) continue;
      __builtin_assume(l % STEP == 0);
      if (CHUNKED) {
        Chunked(filter.hidden, filter.E, {filter.N, filter.L}, sizeof(Number))
            .store<Number>(run.sample, l + i, run.channel, values);
      }
      if (!CHUNKED) run.store(filter.hidden, l + i, values);
    }
    slide(window);
  }
}

// A position's gradient comes from the outputs up to HALO away. So this goes that far beyond both
// ends of the run, and stores each gradient HALO positions late.
__global__ void __launch_bounds__(THREADS) backward(Filter filter) {
  const unsigned thread = blockIdx.x * THREADS + threadIdx.x;
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (thread >= filter.threads(1)) return;
  const Run<1> run(filter, thread);
  Window<1> window, dfiltered = {};
  Vector<Number, 1> next[STEP], dnext[STEP];
  float dtaps[TAPS] = {}, dbefore = 0.0f, dafter = 0.0f;
  run.fetch<STEP>(dnext, filter.dhidden, run.first - HALO);
  run.begin(window, next, filter.wide, run.first - HALO);
#pragma unroll 1
  for (int l = run.first - HALO; l < run.end + HALO; l += STEP) {
    run.unpack<STEP>(window + TAPS - 1, next, l + HALO, run.before);
#pragma unroll
    for (int i = 0; i < STEP; i++) dfiltered[TAPS - 1 + i] = dnext[i].floats();
    if (l + STEP < run.end + HALO) {
      run.fetch<STEP>(next, filter.wide, l + STEP + HALO);
      run.fetch<STEP>(dnext, filter.dhidden, l + STEP);
    }
#pragma unroll
    for (int i = 0; i < STEP; i++) {
      const float v = run.filtered(window, i).at[0];
      float& dv = dfiltered[TAPS - 1 + i].at[0];
      dv = run.exists(l + i) ? dv * slope_of_activation(v) : 0.0f;
      if (run.has(l + i)) {
        run.store(filter.hidden, l + i, {activation(v)});
        dafter += dv;
#pragma unroll
        for (int k = 0; k < TAPS; k++) dtaps[k] += dv * window[i + k].at[0];
      }
      if (run.has(l + i - HALO)) {
        float sum = 0.0f;
#pragma unroll
        for (int k = 0; k < TAPS; k++) sum += run.taps[k].at[0] * dfiltered[TAPS - 1 + i - k].at[0];
        run.store(filter.dwide, l + i - HALO, {sum});
        dbefore += sum;
      }
    }
    slide(window), slide(dfiltered);
  }
  float* sums = filter.of_runs + size_t(run.number) * (TAPS + 2) * run.pitch + run.channel;
#pragma unroll
  for (int k = 0; k < TAPS; k++) sums[k * run.pitch] = dtaps[k];
  sums[TAPS * run.pitch] = dbefore, sums[(TAPS + 1) * run.pitch] = dafter;
}

struct Sums {
  Shares shares;
  Parameter *dbefore, *dtaps, *dafter;
  int E;
};

__global__ void add_up(Sums sums) {
  wait_for_previous_kernel();
  sums.shares.add_up(blockIdx.x, [&](int column, float sum) {
    const int k = column / padded(sums.E), channel = column % padded(sums.E);
    if (channel >= sums.E) return;
    narrow(k < TAPS ? sums.dtaps[channel * TAPS + k]
                    : (k == TAPS ? sums.dbefore : sums.dafter)[channel],
           sum);
  });
}

inline Filter filter_of(const void* wide, const void* before, const void* taps, const void* after,
                        void* hidden, int N, int L, int E, int run) {
  auto parameters = [](const void* array) { return static_cast<const Parameter*>(array); };
  return {
      (const Number*)wide, parameters(before), parameters(taps), parameters(after), N, L, E, run,
      (Number*)hidden,     padded(E)};
}

// Long runs waste less on their halos, and short ones make more threads.
inline int run_length(int N, int L, int E, int threads_for_each_multiprocessor, int least) {
  const size_t threads =
      threads_for_each_multiprocessor * card_attribute(cudaDevAttrMultiProcessorCount);
  const int run = std::clamp<size_t>(size_t(N) * L * E / threads, least, 256);
  return parts_of(parts_of(L, parts_of(L, run)), STEP) * STEP;
}

inline int backward_run(int N, int L, int E) {
  return run_length(N, L, E, 2048, std::max(2 * TAPS, 16));
}

}  // namespace course::passes

// `hidden` is like `wide`, or chunked.
void filter_gelu(const void* wide, const void* before, const void* taps, const void* after,
                 void* hidden, int N, int L, int E, bool is_chunked, cudaStream_t stream) {
  using namespace course::passes;
  const int run = run_length(N, L, E, 1024 * FORWARD_WIDTH, 16);
  Filter filter = filter_of(wide, before, taps, after, hidden, N, L, E, run);
  if (is_chunked) {
    filter.covered = Chunked(hidden, E, {N, L}, sizeof(Number)).vectors * 16 / sizeof(Number);
  }
  course::launch(is_chunked ? forward<true> : forward<false>,
                 course::parts_of(filter.threads(FORWARD_WIDTH), THREADS), THREADS, 1, true, stream,
                 filter);
}

size_t filter_scratch_bytes(int N, int L, int E) {
  using namespace course::passes;
  return sizeof(float) * N * course::parts_of(L, backward_run(N, L, E)) * (TAPS + 2) * padded(E);
}

// It writes `hidden` again.
void filter_gelu_gradients(const void* wide, const void* before, const void* taps,
                           const void* after, const void* dhidden, void* hidden, void* dwide,
                           void* dbefore, void* dtaps, void* dafter, void* scratch, int N, int L,
                           int E, cudaStream_t stream) {
  using namespace course::passes;
  Filter filter = filter_of(wide, before, taps, after, hidden, N, L, E, backward_run(N, L, E));
  filter.dhidden = (const Number*)dhidden, filter.dwide = (Number*)dwide,
  filter.of_runs = (float*)scratch;
  course::launch(backward, course::parts_of(filter.threads(1), THREADS), THREADS, 1, true, stream,
                 filter);
  const Shares shares = {filter.of_runs, filter.runs(), (TAPS + 2) * padded(E)};
  const Sums sums = {shares, (Parameter*)dbefore, (Parameter*)dtaps, (Parameter*)dafter, E};
  course::launch(add_up, shares.blocks(), 256, 1, true, stream, sums);
}
