// The passes into and out of the channels-last layout, in which the library's convolutions are
// fastest, and aligned at any length.
#include <course/detail/passes/column_sums.cuh>
#include <course/detail/passes/turn.cuh>
#include <course/hopper.cuh>

namespace course::passes {

struct Turn {
  const Number *x, *branch;
  const Parameter* bias;
  Number* out;
  float* sums;
  int N, C, L;
};

__global__ void __launch_bounds__(THREADS) to_last(Turn t) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  turn(t.x, t.N, t.C, t.L, blockIdx.x, t.sums,
       [&](auto... where_and_what) { ChannelsLast::store(t.out, t.C, t.L, where_and_what...); });
}

struct Bias {
  Shares shares;
  Parameter* gradient;
};

__global__ void __launch_bounds__(THREADS) add_up_bias(Bias bias) {
  wait_for_previous_kernel();
  bias.shares.add_up(blockIdx.x, [&](int c, float sum) { narrow(bias.gradient[c], sum); });
}

__device__ inline Values bias_of(const Turn& turn, int first) {
  return Values{}.each([&](float, int j) {
    const int channel = first + j;
    return turn.bias && channel < turn.C ? widen(turn.bias[channel]) : 0.0f;
  });
}

__device__ inline void add_back_short(const Turn& turn) {
  wait_for_previous_kernel();
  in_short_tile(blockIdx.x, turn.N, turn.C, turn.L, Place::along_positions, [&](Spot at) {
    if (at.channel >= turn.C) return;
    const size_t offset = ChannelsLast::offset(at.C, at.L, at.sample, at.position, at.channel);
    const Values branch =
        Numbers::load(reinterpret_cast<const Numbers*>(turn.branch + offset)).floats();
    const Values bias = bias_of(turn, at.channel), residual = turn.x ? at.read(turn.x) : Values{};
    auto add = [&](float value, int j) { return value + bias.at[j] + residual.at[j]; };
    at.store(turn.out, branch.each(add));
  });
}

__global__ void __launch_bounds__(THREADS) add_back(Turn turn) {
  if (SHORT_SAMPLES) return add_back_short(turn);
  __shared__ ChannelsFirst<Number> x;
  __shared__ ChannelsLast branch;
  const Tile tile(blockIdx.x % Tile::count(turn.C, turn.L), turn.C, turn.L);
  const int sample = blockIdx.x / Tile::count(turn.C, turn.L);
  wait_for_previous_kernel();
  if (turn.x) x.start_copy(turn.x, turn.N, tile, sample);
  branch.start_copy(turn.branch, tile, sample);
  const Values bias = bias_of(turn, tile.channel(Place::along_positions(0)));
  await_tiles();
#pragma unroll
  for (int i = 0; i < PLACES; i++) {
    const Place place = Place::along_positions(i);
    if (!tile.has(place)) continue;
    const Values residual = turn.x ? x.read(turn.x, tile, sample, place) : Values{};
    auto add = [&](float value, int j) { return value + bias.at[j] + residual.at[j]; };
    tile.store_first(turn.out, sample, place, branch.read(place).each(add));
  }
}

}  // namespace course::passes

size_t sums_scratch_bytes(int N, int C, int L) {
  return sizeof(float) * course::passes::tiles_along(N, L) * C;
}

// x is [N, C, L], and out is [N, L, C]. Unless it is null, `sums` gets each channel's sum, which
// takes scratch. Those of a gradient are a bias's.
void to_channels_last(const void* x, void* out, void* sums, void* scratch, int N, int C, int L,
                      cudaStream_t stream) {
  using namespace course::passes;
  const Turn turn = {(const Number*)x, nullptr, nullptr, (Number*)out, (float*)scratch, N, C, L};
  course::launch(to_last, tiles_of(N, C, L), THREADS, 1, true, stream, turn);
  if (!sums) return;
  const Bias bias = {{turn.sums, tiles_along(N, L), C}, (Parameter*)sums};
  course::launch(add_up_bias, bias.shares.blocks(), THREADS, 1, true, stream, bias);
}

// out = x + branch + bias, where the branch alone is [N, L, C]. x and the bias may be null.
void add_channels_last(const void* x, const void* branch, const void* bias, void* out, int N, int C,
                       int L, cudaStream_t stream) {
  using namespace course::passes;
  const Turn turn = {(const Number*)x,
                     (const Number*)branch,
                     (const Parameter*)bias,
                     (Number*)out,
                     nullptr,
                     N,
                     C,
                     L};
  course::launch(add_back, tiles_of(N, C, L), THREADS, 1, true, stream, turn);
}
