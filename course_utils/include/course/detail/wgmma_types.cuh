// wgmma.cuh's product for the modules: on float16, bfloat16 or TF32, with up to 256 rows of B.
#pragma once

#include <cuda_bf16.h>

#include <course/wgmma.cuh>
#include <type_traits>

namespace course {

// Rows of 128 bytes, counted from an address that is a multiple of 1,024. Vector p of row r lies at
// place p ^ r % 8. The matrix may start at any row, and `skip` vectors further on. Where it is
// transposed, its next 64 numbers lie `rows_apart` further on.
__device__ inline unsigned long long swizzled(const void* row, int skip, int rows_apart = 0) {
  const Matrix matrix = {static_cast<const Packet*>(row), rows_apart ? 8 * rows_apart : 1, 64};
  return 1ull << 62 | (matrix + skip).descriptor();
}

#define COURSE_32(i) COURSE_16(i), COURSE_16(i + 16)
#define COURSE_TEN_NAMES(d)                                                                \
  ", %" #d "0, %" #d "1, %" #d "2, %" #d "3, %" #d "4, %" #d "5, %" #d "6, %" #d "7, %" #d \
  "8, %" #d "9"
#define COURSE_30_NAMES \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9" COURSE_TEN_NAMES(1) COURSE_TEN_NAMES(2)
#define COURSE_60_NAMES COURSE_30_NAMES COURSE_TEN_NAMES(3) COURSE_TEN_NAMES(4) COURSE_TEN_NAMES(5)
#define COURSE_120_NAMES                                                                          \
  COURSE_60_NAMES COURSE_TEN_NAMES(6) COURSE_TEN_NAMES(7) COURSE_TEN_NAMES(8) COURSE_TEN_NAMES(9) \
      COURSE_TEN_NAMES(10) COURSE_TEN_NAMES(11)
#define COURSE_PRODUCT(spelling, operands, ...)                          \
  COURSE_HOPPER("wgmma.mma_async.sync.aligned.m64" spelling " " operands \
                ";" : __VA_ARGS__ : "l"(a),                              \
                "l"(b), "n"(int(TRANSPOSED)))
#define COURSE_ANY_TYPE(rows, names, a_and_b, flag, ...)                                           \
  if constexpr (std::is_same_v<Operand, float>) {                                                  \
    COURSE_PRODUCT(rows "k8.f32.tf32.tf32", "{" names "}, " a_and_b ", 1, 1, 1", __VA_ARGS__);     \
  } else if constexpr (std::is_same_v<Operand, __half>) {                                          \
    COURSE_PRODUCT(rows "k16.f32.f16.f16", "{" names "}, " a_and_b ", 1, 1, 1, " flag ", " flag,   \
                   __VA_ARGS__);                                                                   \
  } else {                                                                                         \
    COURSE_PRODUCT(rows "k16.f32.bf16.bf16", "{" names "}, " a_and_b ", 1, 1, 1, " flag ", " flag, \
                   __VA_ARGS__);                                                                   \
  }

// As `wgmma`, of descriptors. A row is still two vectors, and `float` stands for TF32. 16-bit
// matrices can both be TRANSPOSED.
template <class Operand, bool TRANSPOSED = false, int COUNT>
__device__ void wgmma_on(float (&sums)[COUNT], unsigned long long a, unsigned long long b) {
  if constexpr (COUNT == 32) {
    COURSE_ANY_TYPE("n64", COURSE_30_NAMES ", %30, %31", "%32, %33", "%34", COURSE_32(0))
  } else if constexpr (COUNT == 64) {
    COURSE_ANY_TYPE("n128", COURSE_60_NAMES ", %60, %61, %62, %63", "%64, %65", "%66", COURSE_32(0),
                    COURSE_32(32))
  } else {
    static_assert(COUNT == 128, "B must have 64, 128 or 256 rows");
    COURSE_ANY_TYPE("n256", COURSE_120_NAMES ", %120, %121, %122, %123, %124, %125, %126, %127",
                    "%128, %129", "%130", COURSE_32(0), COURSE_32(32), COURSE_32(64), COURSE_32(96))
  }
}

}  // namespace course
