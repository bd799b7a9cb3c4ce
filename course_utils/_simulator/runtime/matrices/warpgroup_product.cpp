#include "matrices/warpgroup_product.h"

#include <string.h>

#include <bit>

#include "matrices/shape.h"
#include "matrices/tiles.h"

namespace sim {
namespace {

constexpr int kRowsOfA = 64, kMostRowsOfB = 256, kTilesAlongK = 2;
constexpr int kChunkBytes = 16, kRegistersOfA = 4;

// This is the instruction's offset.
struct GroupProduct {
  Type d, a, b;
  uint8_t columns;  // in tiles
  bool is_a_in_registers;
  bool is_negated, saturates;
  bool is_a_transposed : 1, is_b_transposed : 1;
  uint8_t unused : 6;
};

// Where a descriptor puts a matrix. All is counted in chunks.
class Layout {
 public:
  Layout(uint64_t descriptor, bool is_transposed)
      : start_(descriptor & kFieldMask),
        leading_(descriptor >> 16 & kFieldMask),
        stride_(descriptor >> 32 & kFieldMask),
        phase_(descriptor >> 49 & 7),
        width_(kSwizzleWidths[descriptor >> 62]),
        is_transposed_(is_transposed) {}

  bool is_transposed() const { return is_transposed_; }

  // A tile is 8 chunks. They are its rows, or its columns if the matrix is transposed.
  void find_tile(uint32_t row, uint32_t k, uint32_t* chunks) const {
    const uint32_t first = start_ + offset_of_tile(row, k);
    for (uint32_t line = 0; line < 8; line++) {
      const uint32_t chunk = (first + line * width_) & kFieldMask;
      chunks[line] = chunk ^ ((chunk / 8 - phase_) & (width_ - 1));
    }
  }

 private:
  static constexpr uint32_t kFieldMask = 0x3fff, kSwizzleWidths[] = {1, 8, 4, 2};

  uint32_t offset_of_tile(uint32_t row, uint32_t k) const {
    if (width_ == 1) return row * stride_ + k * leading_;
    if (!is_transposed_) return row * stride_ + k;
    return row / width_ * leading_ + row % width_ + k * stride_;
  }

  uint32_t start_, leading_, stride_, phase_, width_;
  bool is_transposed_;
};

Slot read_tile(const char* shared, const Layout& layout, int row, int k) {
  uint32_t chunks[8];
  layout.find_tile(row, k, chunks);
  Slot tile;
  for (int line = 0; line < 8; line++) {
    memcpy(tile.words + 4 * line, shared + size_t(chunks[line]) * kChunkBytes, kChunkBytes);
  }
  if (!layout.is_transposed()) return tile;
  Slot transposed;
  transpose_tile(tile, transposed);
  return transposed;
}

void unpack_all_of_a(const Instruction& in, const Step (&warps)[4], const char* shared,
                     Strip (&strips)[kRowsOfA / 8]) {
  const auto product = std::bit_cast<GroupProduct>(in.offset);
  const Operand* a = &in.operands[2 * operands_of_product(in).sums];
  for (int row = 0; row < kRowsOfA / 8; row++) {
    for (int k = 0; k < kTilesAlongK; k++) {
      if (product.is_a_in_registers) {
        const Operand& tile = a[place_of_tile(row % 2, k, 2, kTilesAlongK)];
        unpack_a(product.a, warps[row / 2].values<void>(tile), k, strips[row]);
      } else {
        const Layout layout(*warps[0].values<uint64_t>(*a), product.is_a_transposed);
        unpack_a(product.a, read_tile(shared, layout, row, k).words, k, strips[row]);
      }
    }
    if (!product.is_negated) continue;
    for (int slice = 0; slice < kTilesAlongK * factors_in_register(product.a); slice++) {
      for (double& factor : strips[row].slices[slice]) factor = -factor;
    }
  }
}

// Takes the next operand, which must be one of two numbers.
bool take_switch(Decoder& decoder, size_t& operand, int64_t off, int64_t on) {
  if (operand >= decoder.operand_count()) decoder.refuse();
  const std::optional<int64_t> value = decoder.immediate(operand++);
  if (value != off && value != on) decoder.refuse();
  return value == on;
}

void take_switches(Decoder& decoder, GroupProduct& product) {
  if (product.d == Type::kS32) {
    product.saturates = decoder.take("satfinite");
    return;
  }
  size_t operand = 4;
  const bool is_a_negated = take_switch(decoder, operand, 1, -1);
  product.is_negated = is_a_negated != take_switch(decoder, operand, 1, -1);
  if (factors_in_register(product.a) != 2) return;
  if (!product.is_a_in_registers) product.is_a_transposed = take_switch(decoder, operand, 0, 1);
  product.is_b_transposed = take_switch(decoder, operand, 0, 1);
}

}  // namespace

void decode_product(Decoder& decoder) {
  const Shape shape = take_shape(decoder);
  GroupProduct product = {};
  product.d = decoder.take_type();
  product.a = decoder.take_type();
  product.b = decoder.take_type();
  const bool has_double =
      product.d == Type::kF64 || product.a == Type::kF64 || product.b == Type::kF64;
  if (shape.m != kRowsOfA || shape.n > kMostRowsOfB || has_double ||
      tiles_along_k(decoder, shape, product.a) != kTilesAlongK ||
      tiles_along_k(decoder, shape, product.b) != kTilesAlongK || decoder.operand_count() < 4) {
    decoder.refuse();
  }
  product.columns = shape.n / 8;
  product.is_a_in_registers = decoder.elements_of(1) > 1;

  const int sums = 2 * product.columns * registers_in_tile_of_sums(product.d);
  take_fragment(decoder, 0, product.d, sums, true);
  take_fragment(decoder, 0, product.d, sums, false);
  if (product.is_a_in_registers) {
    take_fragment(decoder, 1, product.a, kRegistersOfA, false);
  } else {
    decoder.source(1, Type::kB64);
  }
  if (decoder.elements_of(2) != 1 || decoder.elements_of(3) != 1) decoder.refuse();
  decoder.source(2, Type::kB64);
  decoder.source(3, Type::kPred);
  take_switches(decoder, product);
  decoder.instruction.offset = std::bit_cast<int64_t>(product);
  decoder.instruction.flow = Flow::kNone;
  decoder.instruction.role = Role::kEffect;
}

ProductOperands operands_of_product(const Instruction& in) {
  const auto product = std::bit_cast<GroupProduct>(in.offset);
  const int sums = 2 * product.columns * registers_in_tile_of_sums(product.d);
  const int b = 2 * sums + (product.is_a_in_registers ? kRegistersOfA : 1);
  return {unsigned(sums), product.is_a_in_registers ? -1 : 2 * sums, b, b + 1};
}

void chunks_of_operand(const Instruction& in, bool is_b, uint64_t descriptor,
                       std::vector<uint32_t>& chunks) {
  const auto product = std::bit_cast<GroupProduct>(in.offset);
  const Layout layout(descriptor, is_b ? product.is_b_transposed : product.is_a_transposed);
  const int rows = is_b ? product.columns : kRowsOfA / 8;
  chunks.resize(8 * rows * kTilesAlongK);
  for (int k = 0; k < kTilesAlongK; k++) {
    for (int row = 0; row < rows; row++) layout.find_tile(row, k, &chunks[8 * (k * rows + row)]);
  }
}

void multiply_for_warpgroup(const Instruction& in, const Step (&warps)[4], const char* shared) {
  const auto product = std::bit_cast<GroupProduct>(in.offset);
  const ProductOperands places = operands_of_product(in);
  const Layout layout(*warps[0].values<uint64_t>(in.operands[places.b]), product.is_b_transposed);
  const bool adds = warps[0].predicate(in.operands[places.add]) & 1;
  const int slices = kTilesAlongK * factors_in_register(product.a);
  const int registers_of_tile = registers_in_tile_of_sums(product.d);

  Strip of_a[kRowsOfA / 8], of_b;
  unpack_all_of_a(in, warps, shared, of_a);
  for (int column = 0; column < product.columns; column++) {
    for (int k = 0; k < kTilesAlongK; k++) {
      unpack_b(product.b, read_tile(shared, layout, column, k).words, k, of_b);
    }
    for (int row = 0; row < kRowsOfA / 8; row++) {
      const Step& warp = warps[row / 2];
      const int place = place_of_tile(row % 2, column, 2, product.columns);
      const Operand* d = &in.operands[place * registers_of_tile];
      Sums sums;
      if (adds) {
        read_sums(product.d, warp, d + places.sums, sums);
      } else {
        sums = {};
      }
      add_product(of_a[row], of_b, slices, sums);
      write_sums(product.d, product.saturates, sums, warp, d);
    }
  }
}

}  // namespace sim
