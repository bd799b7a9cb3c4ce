// wmma.load and wmma.store. PTX does not say which lane gets which element: this is as on an H100.
//
// A matrix lies in memory as lines, which are its rows or its columns. They are moved in pieces of
// 16 bytes, which is what CUDA asks the stride to be a multiple of.
#include <string.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "machine/services.h"
#include "matrices/shape.h"
#include "report/fault.h"

namespace sim {
namespace {

constexpr int kMostFragmentBytes = 1024;

// The operands are the registers, the address and perhaps the stride. This is the mode. Rows and
// columns are those of the tiles, so they are not always the matrix's own.
struct Fragment {
  unsigned rows : 6, columns : 6;
  unsigned element_bytes : 4;
  unsigned per_lane : 3;  // elements of each tile
  unsigned registers : 4;
  unsigned space : 3;
  unsigned is_b : 1, are_lines_rows : 1, unused : 4;

  int lines() const { return are_lines_rows ? rows : columns; }
  int line_length() const { return are_lines_rows ? columns : rows; }
  int line_bytes() const { return line_length() * element_bytes; }
};

// Calls `move` with each element's place in a register and its place among the packed lines.
template <class T, class Move>
void pair_elements(const Instruction& in, const Step& step, T* lines, Move move) {
  const auto fragment = std::bit_cast<Fragment>(in.mode);
  constexpr int kPerRegister = std::max<int>(4 / sizeof(T), 1);
  const int per_lane = fragment.per_lane, registers_of_tile = per_lane / kPerRegister;
  const int rows = fragment.rows / 8, columns = fragment.columns / (4 * per_lane);
  const int down = fragment.are_lines_rows ? fragment.columns : 1;
  const int across = fragment.are_lines_rows ? 1 : fragment.rows;

  for (int tile = 0; tile < rows * columns; tile++) {
    const int row = tile / columns, column = tile % columns;
    const int place = fragment.is_b ? place_of_tile_in_b(row, column, columns)
                                    : place_of_tile(row, column, rows, columns);
    for (int which = 0; which < per_lane; which++) {
      const Operand& operand = in.operands[place * registers_of_tile + which / kPerRegister];
      T* values = step.values<T>(operand) + which % kPerRegister;
      T* first = lines + 8 * row * down + (4 * per_lane * column + which) * across;
#pragma GCC unroll 4
      for (int lane = 0; lane < 32; lane++) {
        move(values[lane * kPerRegister], first[lane / 4 * down + lane % 4 * per_lane * across]);
      }
    }
  }
}

template <class T>
uint64_t value_common_to_warp(const Step& step, const T* values, const char* what) {
  for (int lane = 1; lane < 32; lane++) {
    if (values[lane] == values[0]) continue;
    fault("fragment arguments", text("%s gives a fragment another %s than lane 0 of its warp does",
                                     who(step, lane).c_str(), what));
  }
  return values[0];
}

// Calls `access` for up to 32 pieces at a time, until it returns false. It is given their addresses
// and their offsets among the packed lines. Eight neighbouring lanes take eight lines, as ldmatrix's do.
template <class Access>
bool visit_pieces(const Instruction& in, Step& step, Access access) {
  const auto fragment = std::bit_cast<Fragment>(in.mode);
  const int line_bytes = fragment.line_bytes();
  const int bytes = std::min<int>(line_bytes, sizeof(Vector));

  uint64_t addresses[32];
  addresses_of(step, in.operands[fragment.registers], in.offset, Space(fragment.space), addresses);
  const uint64_t start = value_common_to_warp(step, addresses, "address");
  int64_t stride = fragment.line_length();
  if (in.operands.size() > fragment.registers + 1u) {
    stride = value_common_to_warp(step, step.values<int32_t>(in.operands.back()), "stride");
  }
  if (stride * fragment.element_bytes % bytes) {
    fault(
        "fragment stride",
        text("%s gives a fragment a stride of %lld elements, which is not a multiple of %d",
             who(step, 0).c_str(), static_cast<long long>(stride), bytes / fragment.element_bytes));
  }

  // Which lane moves which element is not the program's business, so the warp acts as one.
  synchronise_warp(step);
  const int in_line = line_bytes / bytes, pieces = fragment.lines() * in_line;
  const int together = std::min(fragment.lines(), 8);
  for (int first = 0; first < pieces; first += 32) {
    const int count = std::min(pieces - first, 32);
    int offsets[32];
    for (int lane = 0; lane < count; lane++) {
      const int piece = first + lane, group = piece / together;
      const int line = group / in_line * together + piece % together;
      const int within = group % in_line * bytes;
      addresses[lane] = start + line * stride * fragment.element_bytes + within;
      offsets[lane] = line * line_bytes + within;
    }
    if (!access(kAllLanes >> (32 - count), addresses, offsets, bytes)) return false;
  }
  synchronise_warp(step);
  return true;
}

template <class T>
void load_fragment(const Instruction& in, Step& step) {
  if (!meet_whole_warp(in, step)) return;
  const auto fragment = std::bit_cast<Fragment>(in.mode);
  T lines[kMostFragmentBytes / sizeof(T)];
  const auto load = [&](Lanes lanes, const auto& addresses, const int* offsets, int bytes) {
    Vector pieces[32];
    if (!load_for_warp(in, step, lanes, Space(fragment.space), addresses, bytes, pieces)) {
      return false;
    }
    for (int lane : EachLane{lanes}) memcpy(lines + offsets[lane] / sizeof(T), pieces[lane], bytes);
    return true;
  };
  if (!visit_pieces(in, step, load)) return;
  pair_elements(in, step, lines, [](T& in_register, T& in_line) { in_register = in_line; });

  const int filled =
      fragment.rows * fragment.columns / 32 * sizeof(T) / std::max<int>(sizeof(T), 4);
  for (int place = filled; place < fragment.registers; place++) {
    *step.values<Slot>(in.operands[place]) = *step.values<Slot>(in.operands[place - filled]);
  }
}

template <class T>
void store_fragment(const Instruction& in, Step& step) {
  if (!meet_whole_warp(in, step)) return;
  const auto fragment = std::bit_cast<Fragment>(in.mode);
  T lines[kMostFragmentBytes / sizeof(T)];
  pair_elements(in, step, lines, [](T& in_register, T& in_line) { in_line = in_register; });
  visit_pieces(in, step, [&](Lanes lanes, const auto& addresses, const int* offsets, int bytes) {
    Vector pieces[32];
    for (int lane : EachLane{lanes}) memcpy(pieces[lane], lines + offsets[lane] / sizeof(T), bytes);
    store_for_warp(in, step, lanes, Space(fragment.space), addresses, bytes, pieces);
    return true;
  });
}

bool is_shape_of_wmma(const Shape& shape, Type type) {
  if (type == Type::kF64) return shape.m == 8 && shape.n == 8 && shape.k == 4;
  if (shape.k == 8) return shape.m == 16 && shape.n == 16 && bytes_of(type) == 4;
  return shape.k == 16 && shape.m * shape.n == 256 && type != Type::kTF32;
}

Fragment describe_fragment(Decoder& decoder, char matrix, Type type) {
  Shape shape = take_shape(decoder);
  const int layout = decoder.take_one_of({"row", "col"});
  const bool is_factor = matrix == 'a' || matrix == 'b';
  const int per_lane = is_factor ? factors_in_register(type) : 2;
  const bool is_known =
      is_factor ? per_lane >= 1 && per_lane <= 4 : registers_in_tile_of_sums(type);
  if (layout < 0 || !is_known || !is_shape_of_wmma(shape, type)) decoder.refuse();

  Fragment fragment = {};
  if (is_factor) {
    fragment.rows = matrix == 'a' ? shape.m : shape.n;
    fragment.columns = shape.k;
    fragment.are_lines_rows = (layout == 0) == (matrix == 'a');
    fragment.is_b = (matrix == 'b') != is_transposed(shape);
    const int tiles = fragment.rows / 8 * tiles_along_k(decoder, shape, type);
    fragment.registers = type == Type::kF16 ? kRegistersOfHalfFragment : tiles;
  } else {
    fragment.rows = std::max(shape.m, shape.n);
    fragment.columns = std::min(shape.m, shape.n);
    fragment.are_lines_rows = (layout == 0) != is_transposed(shape);
    fragment.registers = shape.m * shape.n / 64 * registers_in_tile_of_sums(type);
  }
  fragment.element_bytes = bytes_of(type);
  fragment.per_lane = per_lane;
  fragment.space = unsigned(decoder.take_space());
  return fragment;
}

template <class T>
Execute fragment_access(bool is_load) {
  return is_load ? load_fragment<T> : store_fragment<T>;
}

Execute decode_fragment_access(Decoder& decoder) {
  const bool is_load = decoder.take("load");
  if ((!is_load && !decoder.take("store")) || !decoder.take("sync")) decoder.refuse();
  decoder.take("aligned");
  const int matrix = decoder.take_one_of({"a", "b", "c", "d"});
  if (matrix < 0 || is_load == (matrix == 3)) decoder.refuse();
  const Type type = decoder.take_type();
  const Fragment fragment = describe_fragment(decoder, 'a' + matrix, type);

  take_fragment(decoder, is_load ? 0 : 1, type, fragment.registers, is_load);
  decoder.address(is_load ? 1 : 0);
  if (decoder.operand_count() > 2) take_fragment(decoder, 2, Type::kB32, 1, false);
  decoder.instruction.mode = std::bit_cast<uint32_t>(fragment);
  decoder.instruction.flow = Flow::kNone;
  decoder.instruction.role = is_load ? Role::kLoad : Role::kEffect;
  if (fragment.element_bytes == 1) return fragment_access<uint8_t>(is_load);
  if (fragment.element_bytes == 2) return fragment_access<uint16_t>(is_load);
  if (fragment.element_bytes == 4) return fragment_access<uint32_t>(is_load);
  return fragment_access<uint64_t>(is_load);
}

const Family kFragmentAccesses = {{"wmma"}, decode_fragment_access};

}  // namespace
}  // namespace sim
