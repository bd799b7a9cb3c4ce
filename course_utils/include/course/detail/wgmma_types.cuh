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

// The names of that many sums in the instruction, and their constraints.
#define COURSE_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define COURSE_NAMES_32                                                           \
  COURSE_NAMES_16                                                                 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, " \
  "%31"
#define COURSE_NAMES_48                                                           \
  COURSE_NAMES_32                                                                 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, " \
  "%47"
#define COURSE_NAMES_64                                                           \
  COURSE_NAMES_48                                                                 \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, " \
  "%63"
#define COURSE_NAMES_80                                                           \
  COURSE_NAMES_64                                                                 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, " \
  "%79"
#define COURSE_NAMES_96                                                           \
  COURSE_NAMES_80                                                                 \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, " \
  "%95"
#define COURSE_NAMES_112                                                                     \
  COURSE_NAMES_96                                                                            \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, " \
  "%111"
#define COURSE_NAMES_128                                                                   \
  COURSE_NAMES_112                                                                         \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, " \
  "%126, %127"
#define COURSE_SUMS_16 COURSE_16(0)
#define COURSE_SUMS_32 COURSE_SUMS_16, COURSE_16(16)
#define COURSE_SUMS_48 COURSE_SUMS_32, COURSE_16(32)
#define COURSE_SUMS_64 COURSE_SUMS_48, COURSE_16(48)
#define COURSE_SUMS_80 COURSE_SUMS_64, COURSE_16(64)
#define COURSE_SUMS_96 COURSE_SUMS_80, COURSE_16(80)
#define COURSE_SUMS_112 COURSE_SUMS_96, COURSE_16(96)
#define COURSE_SUMS_128 COURSE_SUMS_112, COURSE_16(112)
#define COURSE_PRODUCT(count, spelling, rest)                                          \
  COURSE_HOPPER("wgmma.mma_async.sync.aligned.m64n" spelling " {" COURSE_NAMES_##count \
                "}, " rest ";" : COURSE_SUMS_##count : "l"(a),                         \
                "l"(b), "n"(int(TRANSPOSED)))
#define COURSE_ANY_TYPE(count, rows, a_and_b, flag)                                        \
  if constexpr (COUNT == count && std::is_same_v<Operand, float>) {                        \
    COURSE_PRODUCT(count, rows "k8.f32.tf32.tf32", a_and_b ", 1, 1, 1");                   \
  } else if constexpr (COUNT == count && std::is_same_v<Operand, __half>) {                \
    COURSE_PRODUCT(count, rows "k16.f32.f16.f16", a_and_b ", 1, 1, 1, " flag ", " flag);   \
  } else if constexpr (COUNT == count) {                                                   \
    COURSE_PRODUCT(count, rows "k16.f32.bf16.bf16", a_and_b ", 1, 1, 1, " flag ", " flag); \
  }

// As `wgmma`, of descriptors. A row is still two vectors, and `float` stands for TF32. 16-bit
// matrices can both be TRANSPOSED.
template <class Operand, bool TRANSPOSED = false, int COUNT>
__device__ void wgmma_on(float (&sums)[COUNT], unsigned long long a, unsigned long long b) {
  static_assert(COUNT % 16 == 0 && COUNT <= 128, "B's rows must be a multiple of 32, up to 256");
  COURSE_ANY_TYPE(16, "32", "%16, %17", "%18");
  COURSE_ANY_TYPE(32, "64", "%32, %33", "%34");
  COURSE_ANY_TYPE(48, "96", "%48, %49", "%50");
  COURSE_ANY_TYPE(64, "128", "%64, %65", "%66");
  COURSE_ANY_TYPE(80, "160", "%80, %81", "%82");
  COURSE_ANY_TYPE(96, "192", "%96, %97", "%98");
  COURSE_ANY_TYPE(112, "224", "%112, %113", "%114");
  COURSE_ANY_TYPE(128, "256", "%128, %129", "%130");
}

}  // namespace course
