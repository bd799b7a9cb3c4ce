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
  __device__ bool has(Place place) const {
    return channel(place) < padded(C) && first_position + place.position < L;
  }

  // Where a place's first value lies in each layout.
  __device__ size_t first(int sample, Place place = {}) const {
    return size_t(sample) * C * L + (channel(place) * L + first_position + place.position);
  }
  __device__ size_t last(int sample, Place place) const {
    return size_t(sample) * L * padded(C) +
           ((first_position + place.position) * padded(C) + channel(place));
  }

  // Straight from an array of [C, L], with zeros beyond it.
  template <class T>
  __device__ Values load_first(const T* from, Place place) const {
    return Values{}.each([&](float, int j) {
      return has(place) && channel(place) + j < C ? widen(from[first(0, place) + j * L]) : 0.0f;
    });
  }

  template <class T>
  __device__ void store_first(T* to, int sample, Place place, const Values& values) const {
    to += first(sample, place);
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      if (channel(place) + j < C) narrow(to[j * L], values.at[j]);
    }
  }

  template <class T>
  __device__ void store_operands(T* to, int sample, Place place, Values values) const {
    if (sizeof(T) == 4) values = values.each([](float value, int) { return operand(value); });
    reinterpret_cast<Vector<T, WIDTH>*>(to + last(sample, place))->store(values);
  }
};

__device__ inline void await_tiles() {
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();  // everyone's share is there
}

// A tile of [N, C, L] in shared memory. Each row starts as far into a vector as it does in the array.
template <class T>
struct ChannelsFirst {
  static constexpr int PER_VECTOR = 16 / sizeof(T), VECTORS = POSITIONS / PER_VECTOR;

  Packet rows[WIDTH][8][VECTORS + 1];  // channel WIDTH * v + j is at [j][v], against bank conflicts

  __device__ static int skew(const T* corner, int row, const Tile& tile) {
    return (unsigned(size_t(corner)) / unsigned(sizeof(T)) + row * tile.L) % PER_VECTOR;
  }

  __device__ void start_copy(const T* array, int N, const Tile& tile, int sample) {
    const size_t at = tile.first(sample);
    const T* corner = array + at;
    const int before = min(at, size_t(PER_VECTOR));
    const int after = min(size_t(N) * tile.C * tile.L - at, size_t(INT_MAX));
    const int positions = min(POSITIONS, tile.L - tile.first_position);
    auto copy = [&](unsigned row, int vector) {
      Packet* to = &rows[row % WIDTH][row / WIDTH][vector];
      const int position = vector * PER_VECTOR - skew(corner, row, tile),
                i = row * tile.L + position;
      const bool exists = tile.first_channel + int(row) < tile.C && position < positions;
      if (!exists || (-before <= i && i + PER_VECTOR <= after)) {
        return copy_async(to, reinterpret_cast<const Packet*>(corner + i), exists);
      }
#pragma unroll
      for (int k = 0; k < PER_VECTOR; k++) {  // this vector sticks out of the array
        reinterpret_cast<T*>(to)[k] = -before <= i + k && i + k < after ? corner[i + k] : T();
      }
    };
#pragma unroll
    for (int k = 0; k < CHANNELS * VECTORS / THREADS; k++) {
      copy(k * THREADS / VECTORS + threadIdx.x / VECTORS, threadIdx.x % VECTORS);
    }
    if (threadIdx.x < CHANNELS) copy(threadIdx.x, VECTORS);
  }

  // Of a place that the tile has. Channels beyond the last are zeros.
  __device__ Values read(const T* array, const Tile& tile, int sample, Place place) const {
    const T* corner = array + tile.first(sample);
    return Values{}.each([&](float, int j) {
      const T* row = reinterpret_cast<const T*>(rows[j][place.vector]);
      return widen(row[skew(corner, j, tile) + place.position]);
    });
  }

  // Copies the tile to the other layout. It returns the sum of this thread's places.
  __device__ Values turn(const T* from, T* to, int N, const Tile& tile, int sample) {
    start_copy(from, N, tile, sample);
    await_tiles();
    Values sums = {};
#pragma unroll
    for (int i = 0; i < PLACES; i++) {
      const Place place = Place::along_channels(i);
      if (!tile.has(place)) continue;
      const Values values = read(from, tile, sample, place);
      tile.store_operands(to, sample, place, values);
      sums = sums.each([&](float sum, int j) { return sum + values.at[j]; });
    }
    return sums;
  }
};

// A tile of [N, L, C] in shared memory.
struct ChannelsLast {
  Packet rows[POSITIONS][8 + 1];

  __device__ void start_copy(const Number* array, const Tile& tile, int sample) {
#pragma unroll
    for (int i = 0; i < PLACES; i++) {
      const Place place = Place::along_channels(i);
      const auto* from = reinterpret_cast<const Packet*>(array + tile.last(sample, place));
      copy_async(&rows[place.position][place.vector], from, tile.has(place));
    }
  }

  __device__ Values read(Place place) const {
    return Numbers::load(reinterpret_cast<const Numbers*>(&rows[place.position][place.vector]))
        .floats();
  }
};

}  // namespace course::passes
