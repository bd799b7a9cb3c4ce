// ldmatrix, stmatrix and movmatrix. Each of the first lanes has the address of one row of a tile.
#include <string.h>

#include "machine/services.h"
#include "machine/undefined.h"
#include "matrices/shape.h"
#include "matrices/tiles.h"
#include "memory/unwritten.h"

namespace sim {
namespace {

// The operands are the tiles and then the address. The mode is the space.
int count_tiles(const Instruction& in) { return in.operands.size() - 1; }
Lanes lanes_with_rows(const Instruction& in) { return kAllLanes >> (32 - 8 * count_tiles(in)); }

template <bool TRANSPOSES>
void copy_tile(const void* from, void* to) {
  if constexpr (TRANSPOSES) {
    transpose_tile(*static_cast<const Slot*>(from), *static_cast<Slot*>(to));
  } else {
    memcpy(to, from, sizeof(Slot));
  }
}

void find_rows(const Instruction& in, const Step& step, uint64_t (&addresses)[32]) {
  addresses_of(step, in.operands.back(), in.offset, Space(in.mode), addresses);
}

// A row goes to four neighbouring lanes, or if it becomes a column, to every fourth lane.
template <bool TRANSPOSES>
Lanes lanes_given(uint8_t rows) {
  Lanes lanes = 0;
  for (int row : EachLane{rows}) lanes |= TRANSPOSES ? 0x11111111u << row / 2 : 0xfu << 4 * row;
  return lanes;
}

template <bool TRANSPOSES>
void load_tiles(const Instruction& in, Step& step) {
  if (!meet_whole_warp(in, step)) return;
  uint64_t addresses[32];
  find_rows(in, step, addresses);
  alignas(Slot) Vector rows[32];
  const Space space = Space(in.mode);
  const std::optional<Lanes> undefined =
      load_for_warp(in, step, lanes_with_rows(in), space, addresses, sizeof(Vector), rows);
  if (!undefined) return;
  for (int tile = 0; tile < count_tiles(in); tile++) {
    copy_tile<TRANSPOSES>(rows + 8 * tile, step.values<void>(in.operands[tile]));
    if (*undefined && has_excused_reads()) {
      mark_undefined(step, in.operands[tile], lanes_given<TRANSPOSES>(*undefined >> 8 * tile));
    }
  }
}

template <bool TRANSPOSES>
void store_tiles(const Instruction& in, Step& step) {
  if (!meet_whole_warp(in, step)) return;
  uint64_t addresses[32];
  find_rows(in, step, addresses);
  alignas(Slot) Vector rows[32];
  for (int tile = 0; tile < count_tiles(in); tile++) {
    copy_tile<TRANSPOSES>(step.values<void>(in.operands[tile]), rows + 8 * tile);
  }
  store_for_warp(in, step, lanes_with_rows(in), Space(in.mode), addresses, sizeof(Vector), rows);
}

void transpose_register(const Instruction& in, Step& step) {
  if (!meet_whole_warp(in, step)) return;
  const Slot tile = *step.values<Slot>(in.operands[1]);
  transpose_tile(tile, *step.values<Slot>(in.operands[0]));
}

void take_modifiers_of_tile(Decoder& decoder) {
  const bool is_known = decoder.take("sync") && decoder.take("aligned") && decoder.take("m8n8");
  if (!is_known || decoder.take_type() != Type::kB16) decoder.refuse();
  decoder.instruction.flow = Flow::kNone;
}

Execute decode_tile_access(Decoder& decoder) {
  take_modifiers_of_tile(decoder);
  const bool is_load = decoder.opcode() == "ldmatrix";
  const int doublings = decoder.take_one_of({"x1", "x2", "x4"});
  if (doublings < 0) decoder.refuse();
  take_fragment(decoder, is_load ? 0 : 1, Type::kB32, 1 << doublings, is_load);
  decoder.address(is_load ? 1 : 0);
  decoder.instruction.mode = uint32_t(decoder.take_space());
  decoder.instruction.role = is_load ? Role::kLoad : Role::kEffect;
  if (decoder.take("trans")) return is_load ? load_tiles<true> : store_tiles<true>;
  return is_load ? load_tiles<false> : store_tiles<false>;
}

Execute decode_transposition(Decoder& decoder) {
  take_modifiers_of_tile(decoder);
  if (!decoder.take("trans")) decoder.refuse();
  take_fragment(decoder, 0, Type::kB32, 1, true);
  take_fragment(decoder, 1, Type::kB32, 1, false);
  return transpose_register;
}

const Family kTileAccesses = {{"ldmatrix", "stmatrix"}, decode_tile_access};
const Family kTranspositions = {{"movmatrix"}, decode_transposition};

}  // namespace
}  // namespace sim
