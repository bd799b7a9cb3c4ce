// mma and wmma.mma.
#include <bit>
#include <utility>

#include "machine/services.h"
#include "matrices/shape.h"
#include "matrices/tiles.h"
#include "tracing/recorder.h"

namespace sim {
namespace {

constexpr int kMostRowsOfTiles = 4, kMostColumnsOfTiles = 2, kMostTilesOfSums = 4;

// The operands are the registers of D, C, B and A. This is kept in the offset, and the place of A's
// first register in the mode.
struct WarpProduct {
  Type d, a, b, c;
  uint8_t rows, columns, depth;  // in tiles
  bool saturates;
};

void multiply_for_warp(const Instruction& in, Step& step) {
  if (!meet_whole_warp(in, step) || skips_products()) return;
  const auto product = std::bit_cast<WarpProduct>(in.offset);
  const int rows = product.rows, columns = product.columns, depth = product.depth;
  const int tiles = rows * columns;
  const int tile_of_d = registers_in_tile_of_sums(product.d);
  const int tile_of_c = registers_in_tile_of_sums(product.c);
  const Operand* d = in.operands.data();
  const Operand* c = d + tiles * tile_of_d;
  const Operand* b = c + tiles * tile_of_c;
  const Operand* a = d + in.mode;

  Strip of_a[kMostRowsOfTiles], of_b[kMostColumnsOfTiles];
  for (int k = 0; k < depth; k++) {
    for (int row = 0; row < rows; row++) {
      const Operand& tile = a[place_of_tile(row, k, rows, depth)];
      unpack_a(product.a, step.values<void>(tile), k, of_a[row]);
    }
    for (int column = 0; column < columns; column++) {
      const Operand& tile = b[place_of_tile_in_b(column, k, depth)];
      unpack_b(product.b, step.values<void>(tile), k, of_b[column]);
    }
  }

  // D may have any of the other registers, so nothing is written until all has been read.
  Sums sums[kMostTilesOfSums];
  const auto add = product.a == Type::kF64 ? add_fused_product : add_product;
  for (int row = 0; row < rows; row++) {
    for (int column = 0; column < columns; column++) {
      const int place = place_of_tile(row, column, rows, columns);
      read_sums(product.c, step, c + place * tile_of_c, sums[place]);
      add(of_a[row], of_b[column], depth * factors_in_register(product.a), sums[place]);
    }
  }
  for (int place = 0; place < tiles; place++) {
    write_sums(product.d, product.saturates, sums[place], step, d + place * tile_of_d);
  }
}

WarpProduct take_product_types(Decoder& decoder, bool is_wmma) {
  WarpProduct product = {};
  product.d = decoder.take_type();
  product.a = decoder.take_type();
  if (is_wmma && (product.a == Type::kF16 || product.a == Type::kF32)) {
    product.c = product.a;  // half factors go unnamed
    product.a = product.b = Type::kF16;
  } else {
    product.b = decoder.take_type();
    product.c = decoder.take_type();
  }
  if (product.d == Type::kS32) product.saturates = decoder.take("satfinite");
  if (product.d == Type::kF64) decoder.take("rn");

  const bool is_known =
      registers_in_tile_of_sums(product.d) && registers_in_tile_of_sums(product.c);
  const bool is_alike = factors_in_register(product.a) == factors_in_register(product.b) &&
                        (product.a == Type::kF64) == (product.b == Type::kF64);
  if (!is_known || !is_alike) decoder.refuse();
  return product;
}

Execute decode_warp_product(Decoder& decoder) {
  const bool is_wmma = decoder.opcode() == "wmma";
  if ((is_wmma && !decoder.take("mma")) || !decoder.take("sync")) decoder.refuse();
  decoder.take("aligned");
  // A wmma's fragment is the same, whichever layout it was loaded from.
  const int layout_of_a = decoder.take_one_of({"row", "col"});
  const int layout_of_b = decoder.take_one_of({"row", "col"});
  if (!is_wmma && (layout_of_a != 0 || layout_of_b != 1)) decoder.refuse();

  Shape shape = take_shape(decoder);
  WarpProduct product = take_product_types(decoder, is_wmma);
  size_t operand_of_a = 1, operand_of_b = 2;
  if (is_transposed(shape)) {
    std::swap(shape.m, shape.n);
    std::swap(product.a, product.b);
    std::swap(operand_of_a, operand_of_b);
  }
  const int rows = shape.m / 8, columns = shape.n / 8, tiles = rows * columns;
  const int depth = tiles_along_k(decoder, shape, product.a);
  if (tiles > kMostTilesOfSums || rows == 3 || shape.k > 4 * Strip::kMostSlices) decoder.refuse();
  product.rows = rows;
  product.columns = columns;
  product.depth = depth;

  const bool is_padded = is_wmma && product.a == Type::kF16;
  if (is_padded && rows * depth > kRegistersOfHalfFragment) decoder.refuse();
  const auto take_factors = [&](size_t operand, Type type, int count) {
    take_fragment(decoder, operand, type, is_padded ? kRegistersOfHalfFragment : count, false);
  };
  Instruction& in = decoder.instruction;
  take_fragment(decoder, 0, product.d, tiles * registers_in_tile_of_sums(product.d), true);
  take_fragment(decoder, 3, product.c, tiles * registers_in_tile_of_sums(product.c), false);
  take_factors(operand_of_b, product.b, columns * depth);
  in.mode = in.operands.size();
  take_factors(operand_of_a, product.a, rows * depth);
  in.offset = std::bit_cast<int64_t>(product);
  in.flow = Flow::kNone;
  return multiply_for_warp;
}

const Family kWarpProducts = {{"mma", "wmma"}, decode_warp_product};

}  // namespace
}  // namespace sim
