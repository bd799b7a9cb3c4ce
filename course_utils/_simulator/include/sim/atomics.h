// Atomics. The scheduler never changes threads between a load and the store that follows it.
#pragma once

#define SIM_ATOMIC(name, T, updated)     \
  inline T name(T* address, T value) {   \
    const T old = *(volatile T*)address; \
    *(volatile T*)address = (updated);   \
    return old;                          \
  }

#define SIM_INTEGER_ATOMICS(T)                          \
  SIM_ATOMIC(atomicAdd, T, old + value)                 \
  SIM_ATOMIC(atomicSub, T, old - value)                 \
  SIM_ATOMIC(atomicExch, T, value)                      \
  SIM_ATOMIC(atomicMin, T, value < old ? value : old)   \
  SIM_ATOMIC(atomicMax, T, value > old ? value : old)   \
  SIM_ATOMIC(atomicAnd, T, (old & value))               \
  SIM_ATOMIC(atomicOr, T, old | value)                  \
  SIM_ATOMIC(atomicXor, T, old ^ value)                 \
  inline T atomicCAS(T* address, T expected, T value) { \
    const T old = *(volatile T*)address;                \
    if (old == expected) *(volatile T*)address = value; \
    return old;                                         \
  }

SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ATOMIC(atomicAdd, float, old + value)
SIM_ATOMIC(atomicAdd, double, old + value)
SIM_ATOMIC(atomicExch, float, value)
SIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

#undef SIM_INTEGER_ATOMICS
#undef SIM_ATOMIC
