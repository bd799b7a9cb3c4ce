#include "matrices/tiles.h"

#include <string.h>

#include <algorithm>
#include <bit>

#include "arithmetic/small_floats.h"
#include "matrices/shape.h"

namespace sim {
namespace {

// from_f16 in a few vector instructions. Its bits, as a float, are 2^112 times too small.
inline double widen_half(uint32_t half) {
  constexpr uint32_t kExponent = 0x1f << 23, kRestOfExponent = 0x7 << 28;
  const uint32_t bits = int32_t(half << 16) >> 3 & ~(kRestOfExponent | 0x1fff);
  const bool is_special = (bits & kExponent) == kExponent;
  return double(std::bit_cast<float>(is_special ? bits | kRestOfExponent : bits)) * 0x1p112;
}

// The factor in the low bits.
template <Type TYPE>
double factor_in(uint32_t bits) {
  if constexpr (TYPE == Type::kF16) return widen_half(bits);
  if constexpr (TYPE == Type::kBF16) return std::bit_cast<float>(bits << 16);
  if constexpr (TYPE == Type::kTF32) return std::bit_cast<float>(bits & ~0x1fffu);
  if constexpr (TYPE == Type::kE4M3) return from_e4m3(bits);
  if constexpr (TYPE == Type::kE5M2) return widen_half(bits << 8);
  if constexpr (TYPE == Type::kS8) return int32_t(bits << 24) >> 24;
  if constexpr (TYPE == Type::kU8) return int32_t(bits & 0xff);
  if constexpr (TYPE == Type::kS4) return int32_t(bits << 28) >> 28;
  if constexpr (TYPE == Type::kU4) return int32_t(bits & 0xf);
}

template <Type TYPE>
void unpack_words(const void* values, int tile, Strip& strip) {
  constexpr int kCount = factors_in_register(TYPE);
  const uint32_t* words = static_cast<const uint32_t*>(values);
  for (int which = 0; which < kCount; which++) {
    double* slice = strip.slices[tile * kCount + which];
#pragma omp simd
    for (int lane = 0; lane < 32; lane++) {
      slice[lane] = factor_in<TYPE>(words[lane] >> 32 / kCount * which);
    }
  }
}

template <class T>
void gather_columns(const T* rows, T* columns) {
#pragma omp simd
  for (int row = 0; row < 8; row++) {
#pragma GCC unroll 4
    for (int column = 0; column < 4; column++) columns[8 * column + row] = rows[4 * row + column];
  }
}

// As wide as the processor's vectors, so that a column of them stays in its registers.
constexpr int kDoublesInVector = std::clamp<int>(__BIGGEST_ALIGNMENT__ / sizeof(double), 1, 8);
typedef double Doubles __attribute__((vector_size(kDoublesInVector * sizeof(double))));

// The products are exact, so fusing them with the additions changes no bit.
inline void multiply_add(double a, const Doubles& b, Doubles& sum) {
#ifdef __FP_FAST_FMA
  Doubles result;
#pragma omp simd
  for (int i = 0; i < kDoublesInVector; i++) result[i] = __builtin_fma(a, b[i], sum[i]);
  sum = result;
#else
  sum += a * b;
#endif
}

template <class T>
void read_pairs(const Step& step, const Operand* registers, Sums& sums) {
  const T* even = step.values<T>(registers[0]);
  const T* odd = step.values<T>(registers[1]);
#pragma omp simd
  for (int lane = 0; lane < 32; lane++) {
    sums.values[2 * lane] = even[lane];
    sums.values[2 * lane + 1] = odd[lane];
  }
}

template <auto narrow>
void write_pairs(const Sums& sums, const Step& step, const Operand* registers) {
  using T = decltype(narrow(0));
  T* even = step.values<T>(registers[0]);
  T* odd = step.values<T>(registers[1]);
#pragma omp simd
  for (int lane = 0; lane < 32; lane++) {
    even[lane] = narrow(sums.values[2 * lane]);
    odd[lane] = narrow(sums.values[2 * lane + 1]);
  }
}

// Tensor cores cut a sum toward zero, and have one NaN.
inline uint32_t cut_to_float(double sum) {
  constexpr uint64_t kBitsBeyondFloat = (1 << 29) - 1;
  const float cut = std::bit_cast<double>(std::bit_cast<uint64_t>(sum) & ~kBitsBeyondFloat);
  const uint32_t bits = std::bit_cast<uint32_t>(cut);
  return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : bits;
}

inline int32_t wrap_to_integer(double sum) { return int64_t(sum); }
inline int32_t clamp_to_integer(double sum) {
  return std::clamp<double>(sum, INT32_MIN, INT32_MAX);
}
inline double keep_double(double sum) { return sum; }

}  // namespace

void unpack_a(Type type, const void* values, int tile, Strip& strip) {
  switch (type) {
    case Type::kF16:
      return unpack_words<Type::kF16>(values, tile, strip);
    case Type::kBF16:
      return unpack_words<Type::kBF16>(values, tile, strip);
    case Type::kTF32:
      return unpack_words<Type::kTF32>(values, tile, strip);
    case Type::kE4M3:
      return unpack_words<Type::kE4M3>(values, tile, strip);
    case Type::kE5M2:
      return unpack_words<Type::kE5M2>(values, tile, strip);
    case Type::kS8:
      return unpack_words<Type::kS8>(values, tile, strip);
    case Type::kU8:
      return unpack_words<Type::kU8>(values, tile, strip);
    case Type::kS4:
      return unpack_words<Type::kS4>(values, tile, strip);
    case Type::kU4:
      return unpack_words<Type::kU4>(values, tile, strip);
    default:
      memcpy(strip.slices[tile], values, sizeof strip.slices[tile]);
  }
}

void unpack_b(Type type, const void* values, int tile, Strip& strip) {
  if (type == Type::kF64) {
    return gather_columns(static_cast<const double*>(values), strip.slices[tile]);
  }
  Slot columns;
  gather_columns(static_cast<const uint32_t*>(values), columns.words);
  unpack_a(type, columns.words, tile, strip);
}

void add_product(const Strip& a, const Strip& b, int slices, Sums& sums) {
  for (int column = 0; column < 8; column += kDoublesInVector) {
    Doubles totals[8];
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
      totals[row] = *reinterpret_cast<const Doubles*>(&sums.values[8 * row + column]);
    }
    for (int slice = 0; slice < slices; slice++) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; k++) {
        const Doubles of_b = *reinterpret_cast<const Doubles*>(&b.slices[slice][8 * k + column]);
#pragma GCC unroll 8
        for (int row = 0; row < 8; row++)
          multiply_add(a.slices[slice][4 * row + k], of_b, totals[row]);
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
      *reinterpret_cast<Doubles*>(&sums.values[8 * row + column]) = totals[row];
    }
  }
}

void add_fused_product(const Strip& a, const Strip& b, int slices, Sums& sums) {
  for (int k = 0; k < 4 * slices; k++) {
    for (int row = 0; row < 8; row++) {
      const double of_a = a.slices[k / 4][4 * row + k % 4];
      for (int column = 0; column < 8; column++) {
        double& sum = sums.values[8 * row + column];
        sum = __builtin_fma(of_a, b.slices[k / 4][8 * (k % 4) + column], sum);
      }
    }
  }
}

void read_sums(Type type, const Step& step, const Operand* registers, Sums& sums) {
  if (type == Type::kF32) return read_pairs<float>(step, registers, sums);
  if (type == Type::kS32) return read_pairs<int32_t>(step, registers, sums);
  if (type == Type::kF64) return read_pairs<double>(step, registers, sums);
  const uint16_t* halves = step.values<uint16_t>(registers[0]);
#pragma omp simd
  for (int i = 0; i < 64; i++) sums.values[i] = widen_half(halves[i]);
}

void write_sums(Type type, bool saturates, const Sums& sums, const Step& step,
                const Operand* registers) {
  if (type == Type::kF32) return write_pairs<cut_to_float>(sums, step, registers);
  if (type == Type::kF64) return write_pairs<keep_double>(sums, step, registers);
  if (type == Type::kS32 && saturates) return write_pairs<clamp_to_integer>(sums, step, registers);
  if (type == Type::kS32) return write_pairs<wrap_to_integer>(sums, step, registers);
  uint16_t* halves = step.values<uint16_t>(registers[0]);
  for (int i = 0; i < 64; i++) halves[i] = to_f16(sums.values[i]);
}

void transpose_tile(const Slot& tile, Slot& transposed) {
  const uint16_t* from = reinterpret_cast<const uint16_t*>(tile.words);
  uint16_t* to = reinterpret_cast<uint16_t*>(transposed.words);
#pragma omp simd
  for (int row = 0; row < 8; row++) {
#pragma GCC unroll 8
    for (int column = 0; column < 8; column++) to[8 * column + row] = from[8 * row + column];
  }
}

}  // namespace sim
