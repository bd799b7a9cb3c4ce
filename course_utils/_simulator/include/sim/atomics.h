// Atomics. The scheduler never changes threads between the load and the store that follows it.
#pragma once

#include "runtime.h"

namespace sim {

template <class T, class Update>
T update_atomically(Operation operation, T* address, Update update) {
  T old;
  begin_atomic(operation, address, &old, sizeof old);
  const T updated = update(old);
  driver_copy(address, &updated, sizeof updated);
  return old;
}

}  // namespace sim

#define SIM_ATOMIC(name, T, operation, updated)                         \
  inline T name(T* address, T value) {                                  \
    return sim::update_atomically(sim::Operation::operation, address,   \
                                  [=](T old) -> T { return updated; }); \
  }                                                                     \
  inline T name##_block(T* address, T value) { return name(address, value); }

#define SIM_COMPARE_AND_SWAP(T)                                                          \
  inline T atomicCAS(T* address, T expected, T value) {                                  \
    return sim::update_atomically(sim::Operation::kCompareAndSwap, address,              \
                                  [=](T old) { return old == expected ? value : old; }); \
  }

#define SIM_INTEGER_ATOMICS(T)                                 \
  SIM_ATOMIC(atomicAdd, T, kAtomic, old + value)               \
  SIM_ATOMIC(atomicSub, T, kAtomic, old - value)               \
  SIM_ATOMIC(atomicExch, T, kAtomicExchange, value)            \
  SIM_ATOMIC(atomicMin, T, kAtomic, value < old ? value : old) \
  SIM_ATOMIC(atomicMax, T, kAtomic, value > old ? value : old) \
  SIM_ATOMIC(atomicAnd, T, kAtomic, (old & value))             \
  SIM_ATOMIC(atomicOr, T, kAtomic, old | value)                \
  SIM_ATOMIC(atomicXor, T, kAtomic, old ^ value)               \
  SIM_COMPARE_AND_SWAP(T)

SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_COMPARE_AND_SWAP(unsigned short)
SIM_ATOMIC(atomicAdd, float, kAtomic, old + value)
SIM_ATOMIC(atomicAdd, double, kAtomic, old + value)
SIM_ATOMIC(atomicExch, float, kAtomicExchange, value)
SIM_ATOMIC(atomicInc, unsigned, kAtomic, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicDec, unsigned, kAtomic, old == 0 || old > value ? value : old - 1)

#undef SIM_INTEGER_ATOMICS
#undef SIM_COMPARE_AND_SWAP
