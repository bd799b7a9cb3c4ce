// The arithmetic that every product shares, a tile at a time. See shape.h for what a tile is.
//
// It is done in double, where a product of any narrower type is exact, as is a sum of integers.
#pragma once

#include "code/instruction.h"
#include "ptx/types.h"

namespace sim {

// Eight rows of A or B, in slices of 4 columns. The columns are not in order, but agree in A and B.
struct alignas(64) Strip {
  static constexpr int kMostSlices = 16;

  double slices[kMostSlices][32];  // [8][4] in A, and [4][8] in B
};

// Each fills the strip's share of its tile number `tile`, from a register's 32 values.
void unpack_a(Type type, const void* values, int tile, Strip& strip);
void unpack_b(Type type, const void* values, int tile, Strip& strip);

struct alignas(64) Sums {
  double values[8 * 8];
};

void add_product(const Strip& a, const Strip& b, int slices, Sums& sums);
// For factors of f64, where each product is rounded only with the sum that it joins.
void add_fused_product(const Strip& a, const Strip& b, int slices, Sums& sums);

// `registers` points to the tile's one or two.
void read_sums(Type type, const Step& step, const Operand* registers, Sums& sums);
void write_sums(Type type, bool saturates, const Sums& sums, const Step& step,
                const Operand* registers);

// Of 8 x 8 elements of 16 bits.
void transpose_tile(const Slot& tile, Slot& transposed);

}  // namespace sim
