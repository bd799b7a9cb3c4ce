// A tile of one sample, which a block turns between the layouts [C, L] and [L, C]. In the second,
// C is padded with zeros to a multiple of 8.
//
// Inputs come through shared memory in aligned 16-byte copies, whatever the length. That keeps as
// many bytes in flight for 16-bit numbers as for float32, and takes no registers.
#pragma once

#include <climits>
#include <course/detail/passes/numbers.cuh>
#include <course/slices.cuh>

namespace course::passes {

constexpr int THREADS = 256, WIDTH = 16 / sizeof(Number), CHANNELS = 8 * WIDTH;
constexpr int POSITIONS = sizeof(Parameter) > sizeof(Number) ? 32 : 64, PLACES = POSITIONS / 32;

// WIDTH channels at one position.
using Values = Floats<WIDTH>;
using Numbers = Vector<Number, WIDTH>;

// Where a thread's values lie in the tile. It has PLACES of these. The lanes of a warp run along
// whichever dimension is contiguous in the kernel's output.
struct Place {
  int vector, position;

  __device__ static Place along_channels(int i) {
    return {int(threadIdx.x % 8), int(threadIdx.x / 8) + 32 * i};
  }
  __device__ static Place along_positions(int i) {
    return {int(threadIdx.x / 32), int(threadIdx.x % 32) + 32 * i};
  }
};

// Into [N, C, L], where `to` points at the first value's place.
template <class T>
__device__ void store_channels(T* to, int C, int L, int channel, const Values& values) {
#pragma unroll
  for (int j = 0; j < WIDTH; j++) {
    if (channel + j < C) narrow(to[j * L], values.at[j]);
  }
}

struct Tile {
  int C, L, first_channel, first_position;

  __host__ __device__ static int across(int C) { return parts_of(C, CHANNELS); }
  __host__ __device__ static int count(int C, int L) { return across(C) * parts_of(L, POSITIONS); }

  __device__ Tile(unsigned number, int C, int L)
      : C(C),
        L(L),
        first_channel(number % across(C) * CHANNELS),
        first_position(number / across(C) * POSITIONS) {}

  __device__ int channel(Place place) const { return first_channel + place.vector * WIDTH; }
  __device__ int position(Place place) const { return first_position + place.position; }
  // Its channels may be padding.
  __device__ bool has(Place place) const { return position(place) < L; }

  // Where a place's first value lies in [N, C, L].
  __device__ size_t first(int sample, Place place = {}) const {
    return size_t(sample) * C * L + (channel(place) * L + first_position + place.position);
  }

  template <class T>
  __device__ void store_first(T* to, int sample, Place place, const Values& values) const {
    store_channels(to + first(sample, place), C, L, channel(place), values);
  }
};

__device__ inline void await_tiles() {
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();  // everyone's share is there
}

// A tile of [N, C, L] in shared memory. Each row starts as far into a vector as it does in the
// array.
template <class T>
struct ChannelsFirst {
  static constexpr int PER_VECTOR = 16 / sizeof(T), VECTORS = POSITIONS / PER_VECTOR;

  Packet rows[WIDTH][8][VECTORS + 1];  // channel WIDTH * v + j is at [j][v], against bank conflicts

  __device__ static int skew(const T* corner, int row, const Tile& tile) {
    return (unsigned(size_t(corner)) / unsigned(sizeof(T)) + row * tile.L) % PER_VECTOR;
  }

  __device__ void start_copy(const T* array, int N, const Tile& tile, int sample) {
    const ptrdiff_t at = tile.first(sample), count = ptrdiff_t(N) * tile.C * tile.L;
    const T* corner = array + at;
    // The array's whole vectors lie between these, counted from the corner.
    const int begin =
        (PER_VECTOR - skew(array, 0, tile)) % PER_VECTOR - min(at, ptrdiff_t(2 * PER_VECTOR));
    const int end = min(count - skew(array + count, 0, tile) - at, ptrdiff_t(INT_MAX - CHANNELS));
    const int channels = tile.C - tile.first_channel;
    const int positions = min(POSITIONS, tile.L - tile.first_position);
    auto vector_of = [&](unsigned row, int vector) {
      return &rows[row % WIDTH][row / WIDTH][vector];
    };
    auto copy = [&](int row, int vector) {
      const int position = vector * PER_VECTOR - skew(corner, row, tile);
      const int i = row * tile.L + position;
      const bool exists = row < channels && position < positions;
      if (exists && (i < begin || i >= end)) return;
      copy_async(vector_of(row, vector), reinterpret_cast<const Packet*>(corner + i), exists);
    };
#pragma unroll
    for (int k = 0; k < CHANNELS * VECTORS / THREADS; k++) {
      copy(k * THREADS / VECTORS + threadIdx.x / VECTORS, threadIdx.x % VECTORS);
    }
    if (threadIdx.x >= CHANNELS) return;
    copy(threadIdx.x, VECTORS);
    if (begin <= 0 && end >= CHANNELS * tile.L) return;
    // The values outside those vectors are copied one by one.
    const int i = threadIdx.x % 2 ? end + threadIdx.x / 2 : begin - 1 - threadIdx.x / 2;
    if (i < 0 || i >= count - at) return;
    const int row = i / tile.L, position = i % tile.L;
    if (row < CHANNELS && row < channels && position < positions) {
      reinterpret_cast<T*>(vector_of(row, 0))[skew(corner, row, tile) + position] = corner[i];
    }
  }

  // Of a place that the tile has. Channels beyond the last are zeros.
  __device__ Values read(const T* array, const Tile& tile, int sample, Place place) const {
    const T* corner = array + tile.first(sample);
    return Values{}.each([&](float, int j) {
      const T* row = reinterpret_cast<const T*>(rows[j][place.vector]);
      return widen(row[skew(corner, j, tile) + place.position]);
    });
  }
};

// A tile of [N, L, C] in shared memory.
struct ChannelsLast {
  Packet rows[POSITIONS][8 + 1];

  __device__ static size_t offset(int C, int L, int sample, int position, int channel) {
    return size_t(sample) * L * padded(C) + (position * padded(C) + channel);
  }

  __device__ static void store(Number* to, int C, int L, int sample, int position, int channel,
                               const Values& values) {
    if (channel >= padded(C)) return;
    auto* vector = reinterpret_cast<Numbers*>(to + offset(C, L, sample, position, channel));
    vector->store(values.each([](float value, int) { return operand(value); }));
  }

  __device__ void start_copy(const Number* array, const Tile& tile, int sample) {
#pragma unroll
    for (int i = 0; i < PLACES; i++) {
      const Place place = Place::along_channels(i);
      const auto* from = reinterpret_cast<const Packet*>(
          array + offset(tile.C, tile.L, sample, tile.position(place), tile.channel(place)));
      copy_async(&rows[place.position][place.vector], from,
                 tile.has(place) && tile.channel(place) < padded(tile.C));
    }
  }

  __device__ Values read(Place place) const {
    return Numbers::load(reinterpret_cast<const Numbers*>(&rows[place.position][place.vector]))
        .floats();
  }
};

}  // namespace course::passes
