// The arithmetic, bit and load/store functions that CUDA adds to C's.
#pragma once

#include <math.h>

#include <type_traits>

#include "runtime.h"

namespace sim {

inline float rsqrt(float x) { return float(1 / ::sqrt(double(x))); }
inline double rsqrt(double x) { return 1 / ::sqrt(x); }

template <class A, class B>
using CommonNumber =
    std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, std::common_type_t<A, B>>;

}  // namespace sim

// Macros, because glibc declares these names itself, with other meanings or not in all versions.
#define __expf(x) sim::fast_exp(x)
#define __logf(x) sim::fast_log(x)
#define __exp10f(x) exp2f(float(x) * 3.32192809f)
#define __log2f(x) log2f(x)
#define __log10f(x) (log2f(x) * 0.301029996f)
#define __powf(x, y) exp2f(float(y) * log2f(x))
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __tanf(x) tanf(x)
#define __tanhf(x) tanhf(x)
#define __sincosf(x, sine, cosine) sincosf(x, sine, cosine)
#define rsqrtf(x) sim::rsqrt(float(x))
#if !__GLIBC_PREREQ(2, 42)
using sim::rsqrt;
#endif

// Like fminf and fmaxf, these pass over a NaN.
template <class A, class B, class T = sim::CommonNumber<A, B>>
constexpr T min(A a, B b) {
  return T(a) < T(b) || b != b ? T(a) : T(b);
}

template <class A, class B, class T = sim::CommonNumber<A, B>>
constexpr T max(A a, B b) {
  return T(a) > T(b) || b != b ? T(a) : T(b);
}

inline float __fdividef(float x, float y) { return x * (fabsf(y) > 0x1p126f ? 0.0f : 1 / y); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return sim::rsqrt(x); }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float fdividef(float x, float y) { return x / y; }
inline float normcdff(float x) { return erfc(-x * M_SQRT1_2) / 2; }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float rcbrtf(float x) { return 1 / cbrt(double(x)); }
inline double __dadd_rn(double x, double y) { return x + y; }
inline double __dmul_rn(double x, double y) { return x * y; }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline int __float2int_rz(float x) { return x != x ? 0 : fmin(fmax(x, INT32_MIN), INT32_MAX); }
inline int __float2int_rn(float x) { return __float2int_rz(nearbyintf(x)); }
inline int __float2int_rd(float x) { return __float2int_rz(floorf(x)); }
inline int __float2int_ru(float x) { return __float2int_rz(ceilf(x)); }
inline float __int2float_rn(int x) { return x; }
inline float __uint2float_rn(unsigned x) { return x; }
inline float __double2float_rn(double x) { return x; }

inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __mul24(int x, int y) { return int64_t(x << 8 >> 8) * (y << 8 >> 8); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return uint64_t(x) * y >> 32; }

inline void __trap() { sim::trap(); }

// Cache hints change nothing here.
#define SIM_HINTED_LOAD(name) \
  template <class T>          \
  T name(const T* address) {  \
    return *address;          \
  }
#define SIM_HINTED_STORE(name)                         \
  template <class T>                                   \
  void name(T* address, std::common_type_t<T> value) { \
    *address = value;                                  \
  }

SIM_HINTED_LOAD(__ldg)
SIM_HINTED_LOAD(__ldca)
SIM_HINTED_LOAD(__ldcg)
SIM_HINTED_LOAD(__ldcs)
SIM_HINTED_LOAD(__ldlu)
SIM_HINTED_STORE(__stwb)
SIM_HINTED_STORE(__stwt)
SIM_HINTED_STORE(__stcg)
SIM_HINTED_STORE(__stcs)

#undef SIM_HINTED_LOAD
#undef SIM_HINTED_STORE
