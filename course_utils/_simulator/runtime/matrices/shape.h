// The shape of a product, D[m][n] = A[m][k] B[k][n] + C[m][n], and how its matrices lie in registers.
//
// A matrix is cut into tiles of 8 rows, with B taken as [n][k]. Lanes 4 g to 4 g + 3 hold row g of a
// tile, in order. Each has one register of a tile of A or B, and two elements of a tile of C or D.
#pragma once

#include <stdio.h>

#include <string>

#include "code/decoder.h"

namespace sim {

struct Shape {
  int m, n, k;
};

// Take the other modifiers that start with an m first.
inline Shape take_shape(Decoder& decoder) {
  const size_t kLongest = sizeof "m64n256k256";
  const std::optional<std::string_view> modifier = decoder.take_starting_with("m");
  if (!modifier || modifier->size() > kLongest) decoder.refuse();
  const std::string numbers(modifier->substr(modifier->starts_with("m")));
  Shape shape;
  if (sscanf(numbers.c_str(), "%3dn%3dk%3d", &shape.m, &shape.n, &shape.k) != 3) decoder.refuse();
  if (shape.m <= 0 || shape.n <= 0 || shape.k <= 0 || shape.m % 8 || shape.n % 8) decoder.refuse();
  return shape;
}

// 0 for a type that tensor cores do not multiply.
constexpr int factors_in_register(Type type) {
  switch (type) {
    case Type::kS4:
    case Type::kU4:
      return 8;
    case Type::kS8:
    case Type::kU8:
    case Type::kE4M3:
    case Type::kE5M2:
      return 4;
    case Type::kF16:
    case Type::kBF16:
      return 2;
    case Type::kTF32:
    case Type::kF64:
      return 1;
    default:
      return 0;
  }
}

// 0 for a type that they do not add up in.
constexpr int registers_in_tile_of_sums(Type type) {
  if (type == Type::kF16) return 1;
  return type == Type::kF32 || type == Type::kS32 || type == Type::kF64 ? 2 : 0;
}

// How many tiles of A or B lie side by side along k.
inline int tiles_along_k(const Decoder& decoder, const Shape& shape, Type type) {
  const int width = 4 * factors_in_register(type);
  if (width == 0 || shape.k % width) decoder.refuse();
  return shape.k / width;
}

// Where a tile comes in the fragment of A, C or D: 16 rows at a time, and in them column by column.
constexpr int place_of_tile(int row, int column, int rows, int columns) {
  return rows == 1 ? column : row % 2 + 2 * column + row / 2 * 2 * columns;
}

// In the fragment of B they come row by row.
constexpr int place_of_tile_in_b(int row, int column, int columns) {
  return row * columns + column;
}

// A wmma that is wider than it is tall is computed as its transpose, so A and B change places.
constexpr bool is_transposed(const Shape& shape) { return shape.n > shape.m; }

// Adds the operands of a fragment that must have `count` registers.
inline void take_fragment(Decoder& decoder, size_t operand, Type type, int count, bool is_written) {
  if (operand >= decoder.operand_count() || decoder.elements_of(operand) != size_t(count)) {
    decoder.refuse();
  }
  const Type of_register = type == Type::kF32 || type == Type::kF64 ? type : Type::kB32;
  if (is_written) {
    decoder.destination(operand, of_register);
  } else {
    decoder.source(operand, of_register);
  }
}

// A wmma's fragment of half factors always has this many. Those beyond its tiles repeat them.
constexpr int kRegistersOfHalfFragment = 8;

}  // namespace sim
