// The instructions of lesson 09, which CUDA C++ has no words for.
// A T4 (sm_75) lacks some, and takes slower fallbacks. -DCOURSE_CARD=750 selects those on any card.
#pragma once

#include <cuda_fp16.h>

#ifndef COURSE_CARD
#ifdef __CUDA_ARCH__
#define COURSE_CARD __CUDA_ARCH__
#else
#define COURSE_CARD 0  // nvcc's pass over the host code
#endif
#endif

namespace course {

// The 16-byte vector that these instructions move: 8 float16 values or 4 TF32 ones, in four words.
struct alignas(16) Packet {
  unsigned words[4];
};

// Rounds to 10 bits of mantissa: to nearest, and ties away from zero.
__device__ inline unsigned to_tf32(float value) {
  unsigned word = __float_as_uint(value);
#if COURSE_CARD < 800
  word = (word + (value == value ? 0x1000 : 0)) & ~0x1fffu;
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(value));
#endif
  return word;
}

__device__ inline unsigned to_f16_pair(float first, float second) {
  const __half2 pair = __floats2half2_rn(first, second);
  return __half_as_ushort(pair.x) | unsigned(__half_as_ushort(pair.y)) << 16;
}

// Starts to copy 16 bytes from global to shared memory. Unless `exists`, it writes zeros instead.
__device__ inline void copy_async(Packet* to, const Packet* from, bool exists = true) {
#if COURSE_CARD < 800
  *to = exists ? *from : Packet{};
#else
  const unsigned address = __cvta_generic_to_shared(to), bytes = exists ? 16 : 0;
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(address), "l"(from), "r"(bytes)
               : "memory");
#endif
}

// Makes one group of the copies that this thread has started since its last group, even of none.
__device__ inline void commit_copies() {
#if COURSE_CARD >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of this thread's groups but the NEWEST. Other threads' copies need a barrier too.
template <int NEWEST>
__device__ void wait_for_copies() {
#if COURSE_CARD >= 800
  asm volatile("cp.async.wait_group %0;" : : "n"(NEWEST) : "memory");
#endif
}

// Each lane gives the address of one 16-byte vector in shared memory. In words[i], it gets word
// lane % 4 of the vector whose address lane 8 * i + lane / 4 gave.
__device__ inline void load_matrices(unsigned (&words)[4], const Packet* vector) {
  const unsigned address = __cvta_generic_to_shared(vector);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(address)
               : "memory");
}

// A T4's tensor cores do not take TF32, so its lanes exchange the operands and multiply them.
__device__ inline void mma_tf32_by_shuffles(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                            unsigned b1) {
  auto product = [](unsigned x, unsigned y) {
    return __uint_as_float(x & ~0x1fffu) * __uint_as_float(y & ~0x1fffu);
  };
  const int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int word = 0; word < 8; word++) {
    const int in_row = lane / 4 * 4 + word % 4, in_column = lane % 4 * 8 + word % 4;
    const unsigned upper = __shfl_sync(~0u, word < 4 ? a[0] : a[2], in_row);
    const unsigned lower = __shfl_sync(~0u, word < 4 ? a[1] : a[3], in_row);
    for (int i = 0; i < 2; i++) {
      const unsigned b = __shfl_sync(~0u, word < 4 ? b0 : b1, in_column + 4 * i);
      c[i] += product(upper, b);
      c[i + 2] += product(lower, b);
    }
  }
}

// A warp adds A times B to C. A has 16 rows and B has 8 columns, each of two vectors. With
// g = lane / 4 and t = lane % 4, a lane holds
//
//   a[0]  row g, word t         a[2]  row g, word t + 4         b0  column g, word t
//   a[1]  row g + 8, word t     a[3]  row g + 8, word t + 4     b1  column g, word t + 4
//   c[0], c[1]  row g, columns 2t and 2t + 1      c[2], c[3]  row g + 8, the same columns
//
// Here a word is one number, whose lowest 13 bits are ignored.
__device__ inline void mma_tf32(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if COURSE_CARD < 800
  mma_tf32_by_shuffles(c, a, b0, b1);
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

// The same, where a word is two float16 numbers.
__device__ inline void mma_f16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if COURSE_CARD < 800
  for (int i = 0; i < 2; i++) {  // a T4's instruction takes one vector of each row and column
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i ? b1 : b0));
  }
#else
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

}  // namespace course
