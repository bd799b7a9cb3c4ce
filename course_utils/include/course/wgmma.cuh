// Hopper's matrix product, which four warps start together and which runs on by itself. From
// lesson 15.
#pragma once

#include <course/detail/hopper_card.cuh>

namespace course {

constexpr int WARPGROUP = 128;  // threads: four warps, of which the first is a multiple of four

// Rows of 16 float16 numbers in shared memory. A row is two 16-byte vectors, and vector p of row r
// is first[p * packet_stride + r / 8 * group_stride + r % 8].
struct Matrix {
  const Packet* first;
  int packet_stride, group_stride = 8;
  int skip = 0;

  // The matrix that starts this many vectors further on. Its descriptor costs only an addition.
  __device__ Matrix operator+(int vectors) const {
    return {first, packet_stride, group_stride, skip + vectors};
  }

  // The same three numbers, as the instruction takes them.
  __device__ unsigned long long descriptor() const {
    const unsigned start = shared_address(first) / 16 % 0x4000;
    return 1ull * group_stride << 32 | start + (skip + (packet_stride << 16));
  }
};

// Lets wgmma see what this thread has stored in shared memory. It goes before the barrier.
__device__ inline void publish_stores() {
  COURSE_HOPPER("fence.proxy.async.shared::cta;" :: : "memory");
}

// Keeps the compiler from moving any use of these registers across this line.
template <int COUNT>
__device__ void pin(float (&sums)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; i++) COURSE_HOPPER("" : "+f"(sums[i])::"memory");
}

// Call it before the first wgmma, and again whenever other instructions have touched the sums.
template <class... Sums>
__device__ void begin_products(Sums&... sums) {
  (pin(sums), ...);
  COURSE_HOPPER("wgmma.fence.sync.aligned;" :: : "memory");
}

#define COURSE_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define COURSE_16(i) COURSE_4(i), COURSE_4(i + 4), COURSE_4(i + 8), COURSE_4(i + 12)
#define COURSE_56 COURSE_16(0), COURSE_16(16), COURSE_16(32), COURSE_4(48), COURSE_4(52)
#define COURSE_56_NAMES                                                                        \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, " \
  "%38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55"
#define COURSE_WGMMA(shape, sums_names, a_and_b_names, add_name, ...)                           \
  COURSE_HOPPER("{ .reg .pred add; setp.ne.b32 add, " add_name                                  \
                ", 0;"                                                                          \
                "wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" sums_names               \
                "}, " a_and_b_names ", add, 1, 1, 0, 0; }" : __VA_ARGS__ : "l"(a.descriptor()), \
                "l"(b.descriptor()), "r"(int(add)))

// A warpgroup starts to add A times the transpose of B to its sums, or without `add` to replace
// them. A has 64 rows, and B has 2 * COUNT: 8, 112, 120 or 128. In warp w of the four, with
// g = lane / 4 and t = lane % 4,
//
//   sums[4 * j + 2 * h + i] is for row 16 * w + 8 * h + g of A, and row 8 * j + 2 * t + i of B.
template <int COUNT>
__device__ void wgmma(float (&sums)[COUNT], Matrix a, Matrix b, bool add = true) {
  if constexpr (COUNT == 4) {
    COURSE_WGMMA("m64n8k16", "%0, %1, %2, %3", "%4, %5", "%6", COURSE_4(0));
  } else if constexpr (COUNT == 56) {
    COURSE_WGMMA("m64n112k16", COURSE_56_NAMES, "%56, %57", "%58", COURSE_56);
  } else if constexpr (COUNT == 60) {
    COURSE_WGMMA("m64n120k16", COURSE_56_NAMES ", %56, %57, %58, %59", "%60, %61", "%62", COURSE_56,
                 COURSE_4(56));
  } else {
    static_assert(COUNT == 64, "B must have 8, 112, 120 or 128 rows");
    COURSE_WGMMA("m64n128k16", COURSE_56_NAMES ", %56, %57, %58, %59, %60, %61, %62, %63",
                 "%64, %65", "%66", COURSE_56, COURSE_4(56), COURSE_4(60));
  }
}

// A thread that has sums for two halves of 128 rows of A holds four rows: r is 2 * half + h.
__device__ inline int row_of_sums(int r) {
  return r / 2 * 64 + threadIdx.x % WARPGROUP / 32 * 16 + r % 2 * 8 + threadIdx.x % 32 / 4;
}

// Makes one group of the products that this warp has started since its last group.
__device__ inline void commit_products() {
  COURSE_HOPPER("wgmma.commit_group.sync.aligned;" :: : "memory");
}

// Waits for all of this warp's groups but the NEWEST. Name the sums that are to be used next.
template <int NEWEST, class... Sums>
__device__ void wait_for_products(Sums&... sums) {
  COURSE_HOPPER("wgmma.wait_group.sync.aligned %0;" ::"n"(NEWEST) : "memory");
  (pin(sums), ...);
}

// A whole warpgroup changes how many registers each of its threads has, to a multiple of 8. To
// claim more, it waits until others of its block have given enough up.
template <int COUNT>
__device__ void shrink_registers() {
  COURSE_HOPPER("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
__device__ void grow_registers() {
  COURSE_HOPPER("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

}  // namespace course
