// half and bfloat16, and their pairs. Each operation is done in double and rounded once.
//
// Conversions and operators are always there, though PyTorch's flags switch them off for nvcc.
#pragma once

#include "atomics.h"
#include "intrinsics.h"
#include "synchronisation.h"

namespace c10 {
struct Half;
struct BFloat16;
}  // namespace c10

namespace sim {

// Twin is PyTorch's class for the same numbers.
template <int EXPONENT_BITS, class Twin>
struct SmallFloat {
  uint16_t bits;

  SmallFloat() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  SmallFloat(T value) : bits(to_16_bits(value, EXPONENT_BITS)) {}
  template <class T, std::enable_if_t<std::is_same_v<T, Twin>, int> = 0>
  SmallFloat(T twin) : bits(twin.x) {}

  operator float() const { return from_16_bits(bits, EXPONENT_BITS); }
  template <class T, std::enable_if_t<std::is_same_v<T, Twin>, int> = 0>
  operator T() const {
    return T(bits, T::from_bits());
  }
};

template <class Number>
struct alignas(4) SmallPair {
  Number x, y;
};

template <class T>
constexpr bool kIsSmallFloat = false;
template <int EXPONENT_BITS, class Twin>
constexpr bool kIsSmallFloat<SmallFloat<EXPONENT_BITS, Twin>> = true;
template <class Number>
constexpr bool kIsSmallFloat<SmallPair<Number>> = true;

template <int EXPONENT_BITS, class Twin>
constexpr bool kIsNumber<SmallFloat<EXPONENT_BITS, Twin>> = true;
template <class Number>
constexpr bool kIsNumber<SmallPair<Number>> = true;

template <class T>
using IfSmall = std::enable_if_t<kIsSmallFloat<T>, T>;

template <class Number>
double wide(Number number) {
  return number.operator float();
}

#define SIM_OPERATOR(op)                                                          \
  template <int E, class Twin>                                                    \
  SmallFloat<E, Twin> operator op(SmallFloat<E, Twin> a, SmallFloat<E, Twin> b) { \
    return wide(a) op wide(b);                                                    \
  }                                                                               \
  template <class Number>                                                         \
  SmallPair<Number> operator op(SmallPair<Number> a, SmallPair<Number> b) {       \
    return {a.x op b.x, a.y op b.y};                                              \
  }                                                                               \
  template <class T>                                                              \
  IfSmall<T>& operator op## = (T & a, std::common_type_t<T> b) {                  \
    return a = a op b;                                                            \
  }

SIM_OPERATOR(+)
SIM_OPERATOR(-)
SIM_OPERATOR(*)
SIM_OPERATOR(/)
#undef SIM_OPERATOR

}  // namespace sim

// `one` is the name for a number and `two` for a pair. `formula` has a, b and c as doubles.
#define SIM_UNARY(T, one, two, formula) \
  inline T one(T number) {              \
    const double a = sim::wide(number); \
    return formula;                     \
  }                                     \
  inline sim::SmallPair<T> two(sim::SmallPair<T> a) { return {one(a.x), one(a.y)}; }

#define SIM_BINARY(T, name, formula)                                           \
  inline T name(T first, T second) {                                           \
    const double a = sim::wide(first), b = sim::wide(second);                  \
    return formula;                                                            \
  }                                                                            \
  inline sim::SmallPair<T> name##2(sim::SmallPair<T> a, sim::SmallPair<T> b) { \
    return {name(a.x, b.x), name(a.y, b.y)};                                   \
  }

#define SIM_COMPARISON(T, name, op) \
  inline bool name(T a, T b) { return sim::wide(a) op sim::wide(b); }

// `type` is the word that CUDA's names use: half or bfloat16.
#define SIM_SMALL_FLOAT_FUNCTIONS(T, Pair, type)                                           \
  inline T __float2##type(float a) { return a; }                                           \
  inline T __float2##type##_rn(float a) { return a; }                                      \
  inline T __double2##type(double a) { return a; }                                         \
  inline T __int2##type##_rn(int a) { return a; }                                          \
  inline float __##type##2float(T a) { return sim::wide(a); }                              \
  inline unsigned short __##type##_as_ushort(T a) { return a.bits; }                       \
  inline T __ushort_as_##type(unsigned short bits) { return __builtin_bit_cast(T, bits); } \
  inline Pair make_##type##2(T a, T b) { return {a, b}; }                                  \
  inline Pair __halves2##type##2(T a, T b) { return {a, b}; }                              \
  inline Pair __##type##2##type##2(T a) { return {a, a}; }                                 \
  inline Pair __float2##type##2_rn(float a) { return {a, a}; }                             \
  inline Pair __floats2##type##2_rn(float a, float b) { return {a, b}; }                   \
  inline Pair __float22##type##2_rn(float2 a) { return {a.x, a.y}; }                       \
  inline float2 __##type##22float2(Pair a) { return {a.x, a.y}; }                          \
  inline T __low2##type(Pair a) { return a.x; }                                            \
  inline T __high2##type(Pair a) { return a.y; }                                           \
  inline float __low2float(Pair a) { return a.x; }                                         \
  inline float __high2float(Pair a) { return a.y; }                                        \
  inline T __hfma(T a, T b, T c) { return sim::wide(a) * sim::wide(b) + sim::wide(c); }    \
  inline Pair __hfma2(Pair a, Pair b, Pair c) {                                            \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                 \
  }                                                                                        \
  SIM_BINARY(T, __hadd, a + b)                                                             \
  SIM_BINARY(T, __hsub, a - b)                                                             \
  SIM_BINARY(T, __hmul, (a * b))                                                           \
  SIM_BINARY(T, __hmax, fmax(a, b))                                                        \
  SIM_BINARY(T, __hmin, fmin(a, b))                                                        \
  inline T __hdiv(T a, T b) { return a / b; }                                              \
  inline Pair __h2div(Pair a, Pair b) { return a / b; }                                    \
  SIM_UNARY(T, __hneg, __hneg2, -a)                                                        \
  SIM_UNARY(T, __habs, __habs2, fabs(a))                                                   \
  SIM_UNARY(T, hexp, h2exp, exp(a))                                                        \
  SIM_UNARY(T, hlog, h2log, log(a))                                                        \
  SIM_UNARY(T, hsqrt, h2sqrt, sqrt(a))                                                     \
  SIM_UNARY(T, hrsqrt, h2rsqrt, 1 / sqrt(a))                                               \
  SIM_UNARY(T, hrcp, h2rcp, 1 / a)                                                         \
  SIM_UNARY(T, htanh, h2tanh, tanh(a))                                                     \
  SIM_COMPARISON(T, __heq, ==)                                                             \
  SIM_COMPARISON(T, __hlt, <)                                                              \
  SIM_COMPARISON(T, __hle, <=)                                                             \
  SIM_COMPARISON(T, __hgt, >)                                                              \
  SIM_COMPARISON(T, __hge, >=)                                                             \
  inline bool __hne(T a, T b) { return __hlt(a, b) || __hgt(a, b); }                       \
  inline bool __hisnan(T a) { return !__heq(a, a); }                                       \
  SIM_ATOMIC(atomicAdd, T, kAtomic, old + value)                                           \
  SIM_ATOMIC(atomicAdd, Pair, kAtomic, old + value)
