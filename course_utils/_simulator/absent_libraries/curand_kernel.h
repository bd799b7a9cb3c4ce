// Enough of cuRAND's device API for code that is never reached to compile. Arguments are not checked.
#pragma once

#include <curand.h>

struct curandStateXORWOW {};
struct curandStatePhilox4_32_10 {};
typedef curandStateXORWOW curandStateXORWOW_t, curandState, curandState_t;
typedef curandStatePhilox4_32_10 curandStatePhilox4_32_10_t;

// The simulator refuses the call of a function with such a name. The trap keeps the call in place.
#define COURSE_LACKS(Result, name)                                          \
  extern "C" inline __device__ __noinline__ void simulator_lacks_##name() { \
    asm volatile("trap;");                                                  \
  }                                                                         \
  template <class... Arguments>                                             \
  __device__ Result name(Arguments...) {                                    \
    simulator_lacks_##name();                                               \
    return Result();                                                        \
  }

COURSE_LACKS(void, curand_init)
COURSE_LACKS(unsigned, curand)
COURSE_LACKS(uint4, curand4)
COURSE_LACKS(float, curand_uniform)
COURSE_LACKS(float4, curand_uniform4)
COURSE_LACKS(double, curand_uniform_double)
COURSE_LACKS(float, curand_normal)
COURSE_LACKS(float2, curand_normal2)
COURSE_LACKS(float4, curand_normal4)
COURSE_LACKS(double, curand_normal_double)

#undef COURSE_LACKS
