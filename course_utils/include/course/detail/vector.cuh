// A few float, half or bfloat16 numbers that one instruction loads or stores. Arithmetic is in
// float.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <string.h>

#include <type_traits>

namespace course {

__device__ inline float widen(float number) { return number; }
__device__ inline float widen(__half number) { return __half2float(number); }
__device__ inline float widen(__nv_bfloat16 number) { return __bfloat162float(number); }
__device__ inline float2 widen(__half2 pair) { return __half22float2(pair); }
__device__ inline float2 widen(__nv_bfloat162 pair) { return __bfloat1622float2(pair); }

__device__ inline void narrow(float& number, float value) { number = value; }
__device__ inline void narrow(__half& number, float value) { number = __float2half(value); }
__device__ inline void narrow(__nv_bfloat16& number, float value) {
  number = __float2bfloat16(value);
}

template <int WIDTH>
struct Floats {
  float at[WIDTH];

  template <int FROM = 0, int COUNT = WIDTH>
  __device__ float total() const {
    if constexpr (COUNT == 1) {
      return at[FROM];
    } else {
      return total<FROM, COUNT / 2>() + total<FROM + COUNT / 2, COUNT / 2>();
    }
  }

  // f(value, j) of each.
  template <class Function>
  __device__ Floats each(Function f) const {
    Floats result;
#pragma unroll
    for (int j = 0; j < WIDTH; j++) result.at[j] = f(at[j], j);
    return result;
  }
};

// It stays packed in the registers, so that a thread can hold twice as many 16-bit numbers.
template <class Element, int COUNT>
struct Vector {
  using Number = Element;
  static constexpr int WIDTH = COUNT, BYTES = WIDTH * sizeof(Number);
  using Wide = std::conditional_t<BYTES == 16, uint4, uint2>;
  using Narrow = std::conditional_t<BYTES == 4, unsigned, unsigned short>;
  using Bits = std::conditional_t<(BYTES > 4), Wide, Narrow>;

  Bits bits;

  // LAST_USE tells the caches to evict these lines first.
  template <bool LAST_USE = false>
  __device__ static Vector load(const Vector* from) {
    return {LAST_USE ? __ldcs(&from->bits) : from->bits};
  }

  __device__ Floats<WIDTH> floats() const {
    Floats<WIDTH> values;
    if constexpr (sizeof(Number) == 4) {
      memcpy(&values, &bits, BYTES);
    } else if constexpr (WIDTH == 1) {
      Number number;
      memcpy((void*)&number, &bits, BYTES);
      values.at[0] = widen(number);
    } else {  // by pairs, or the compiler spends instructions on parting them
      std::conditional_t<std::is_same_v<Number, __half>, __half2, __nv_bfloat162> pairs[WIDTH / 2];
      memcpy((void*)pairs, &bits, BYTES);
#pragma unroll
      for (int j = 0; j < WIDTH; j++) {
        values.at[j] = j % 2 ? widen(pairs[j / 2]).y : widen(pairs[j / 2]).x;
      }
    }
    return values;
  }

  template <bool LAST_USE = false>
  __device__ void store(Floats<WIDTH> values) {
    Number numbers[WIDTH];
#pragma unroll
    for (int j = 0; j < WIDTH; j++) narrow(numbers[j], values.at[j]);
    Bits packed;
    memcpy(&packed, numbers, BYTES);
    if (LAST_USE) {
      __stcs(&bits, packed);
    } else {
      bits = packed;
    }
  }

  // Whether rows of this length, in these arrays, are made of whole vectors.
  template <class... Arrays>
  static bool fits(int length, Arrays... arrays) {
    return length % WIDTH == 0 && (size_t(arrays) | ...) % BYTES == 0;
  }
};

}  // namespace course
