// Tells Hopper's L2 cache what a kernel will want. No result depends on it. From lesson 16.
#pragma once

#include <course/detail/hopper_card.cuh>

namespace course {

// Has the copy engine bring these bytes into L2, except for unaligned ends. It does not wait.
__device__ inline void prefetch(const void* from, int bytes) {
  const int odd = -size_t(from) % 16, whole = (bytes - odd) & ~15;
  if (whole <= 0) return;
  [[maybe_unused]] const char* first = static_cast<const char*>(from) + odd;
  COURSE_HOPPER("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(whole));
}

// The opposite of __ldcs: L2 is to drop these values last.
__device__ inline float4 load_to_keep(const float4* from) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  unsigned long long policy;
  float4 v;
  asm("createpolicy.fractional.L2::evict_last.b64 %0;" : "=l"(policy));
  asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.f32 {%0, %1, %2, %3}, [%4], %5;"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
               : "l"(from), "l"(policy));
  return v;
#else
  return *from;
#endif
}

}  // namespace course
