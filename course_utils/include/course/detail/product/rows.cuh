// Brings rows of a chunked array into shared memory.
#pragma once

#include <course/detail/passes/chunked.cuh>
#include <course/detail/wgmma_types.cuh>
#include <course/ring.cuh>

namespace course::product {

using passes::Batch;
using passes::Chunked;
using passes::Number;
using passes::Parameter;
using passes::Row;

constexpr int CONSUMERS = 2 * WARPGROUP, THREADS = CONSUMERS + WARPGROUP;

// float32 is multiplied as TF32, or as float16 where it has been scaled.
constexpr bool IS_FLOAT32 = sizeof(Number) == 4;
using Operand = std::conditional_t<IS_FLOAT32, __half, Number>;

// To keep its swizzle, the row at `start` lands this far into its destination.
__device__ inline int lead(int start) { return start & 7; }

// A whole warp calls it, and arrives once on `full`. Rows beyond either end of the plane are zeros.
__device__ inline void fetch_rows(Row* to, const Row* plane, int L, int start, int rows,
                                  Barrier& full) {
  const int first = min(max(-start, 0), rows), count = max(min(L - start, rows) - first, 0);
  to += lead(start);
  if (count < rows) {  // a bulk copy knows nothing of padding
    for (int i = threadIdx.x % 32 / 8; i < rows - count; i += 4) {
      to[i < first ? i : i + count].vectors[threadIdx.x % 8] = {};
    }
    publish_stores();
  }
  __syncwarp();
  if (!one_lane()) return;
  arrive_expecting(full, count * sizeof(Row));
  if (count > 0) copy_bulk(to + first, plane + (start + first), count * sizeof(Row), full);
}

}  // namespace course::product
