// %tid.x and the like. The mode says which.
#include "code/linker.h"
#include "machine/card.h"
#include "machine/numbering.h"
#include "machine/work.h"
#include "memory/addresses.h"
#include "memory/global_memory.h"

namespace sim {
namespace {

// Where cooperative groups keep a grid's barrier: a size, and then a counter.
struct GridWorkspace {
  Array* array = nullptr;

  uint64_t address() {
    if (!grid.is_cooperative) return 0;
    if (!array) {
      if (!(array = allocate_global("the grid's barrier", 2 * sizeof(uint32_t))))
        throw std::bad_alloc();
      std::fill_n(reinterpret_cast<uint32_t*>(array->begin), 2, 0);
    }
    return array->begin;
  }
} grid_workspace;

Dim3 divided(Dim3 a, Dim3 b) { return {a.x / b.x, a.y / b.y, a.z / b.z}; }
unsigned along(Dim3 sizes, int axis) { return axis == 0 ? sizes.x : axis == 1 ? sizes.y : sizes.z; }

struct ThreeRegisters {
  std::string_view name;
  Dim3 (*read)(const Block&);
};

constexpr ThreeRegisters kOfBlock[] = {
    {"%ntid", [](const Block&) { return grid.threads; }},
    {"%ctaid", [](const Block& block) { return block.index; }},
    {"%nctaid", [](const Block&) { return grid.blocks; }},
    {"%clusterid", [](const Block& block) { return divided(block.index, grid.cluster); }},
    {"%nclusterid", [](const Block&) { return divided(grid.blocks, grid.cluster); }},
    {"%cluster_ctaid",
     [](const Block& block) { return position_of(rank_in_cluster(block), grid.cluster); }},
    {"%cluster_nctaid", [](const Block&) { return grid.cluster; }},
};

struct OneRegister {
  std::string_view name;
  uint64_t (*read)(Thread);
};

// Time passes with the steps, which only gives a wait on the clock an end.
constexpr OneRegister kOfThread[] = {
    {"%laneid", [](Thread t) -> uint64_t { return t.lane; }},
    {"%lanemask_eq", [](Thread t) -> uint64_t { return t.bit(); }},
    {"%lanemask_lt", [](Thread t) -> uint64_t { return t.bit() - 1; }},
    {"%lanemask_le", [](Thread t) -> uint64_t { return 2 * t.bit() - 1; }},
    {"%lanemask_gt", [](Thread t) -> uint64_t { return ~(2 * t.bit() - 1); }},
    {"%lanemask_ge", [](Thread t) -> uint64_t { return ~(t.bit() - 1); }},
    {"%warpid", [](Thread t) -> uint64_t { return t.warp->rank; }},
    {"%nwarpid", [](Thread) -> uint64_t { return kThreadsPerMultiprocessor / 32; }},
    {"WARP_SZ", [](Thread) -> uint64_t { return 32; }},
    {"%smid", [](Thread t) -> uint64_t { return t.warp->block->number % kMultiprocessors; }},
    {"%nsmid", [](Thread) -> uint64_t { return kMultiprocessors; }},
    {"%gridid", [](Thread) -> uint64_t { return grid.serial; }},
    {"%cluster_ctarank", [](Thread t) -> uint64_t { return rank_in_cluster(*t.warp->block); }},
    {"%cluster_nctarank", [](Thread) -> uint64_t { return cluster_size(); }},
    {"%is_explicit_cluster", [](Thread) -> uint64_t { return cluster_size() > 1; }},
    {"%clock", [](Thread) { return steps; }},
    {"%clock64", [](Thread) { return steps; }},
    {"%globaltimer", [](Thread) { return steps; }},
    {"%globaltimer_lo", [](Thread) { return steps; }},
    {"%envreg1", [](Thread) { return grid_workspace.address() >> 32; }},
    {"%envreg2", [](Thread) { return grid_workspace.address(); }},
    {"%dynamic_smem_size",
     [](Thread) -> uint64_t { return grid.kernel->shared_arrays.back().bytes; }},
    {"%reserved_smem_offset_1", [](Thread) -> uint64_t { return kReservedSharedAddress; }},
};

template <class Read>
void write_each_lane(const Instruction& in, Step& step, Read read) {
  const Operand& to = in.operands[0];
  if (to.width == Width::kPredicate) return step.write_predicate(to, read(0) ? kAllLanes : 0);
  if (to.width == Width::kDoubleWord) {
    for (int lane : EachLane{step.lanes}) step.values<uint64_t>(to)[lane] = read(lane);
    return;
  }
  alignas(64) uint32_t values[32];
  for (int lane = 0; lane < 32; lane++) values[lane] = read(lane);
  step.write(to, values);
}

void read_thread_index(const Instruction& in, Step& step) {
  static LaunchState<std::vector<uint32_t>> indices[3];
  std::vector<uint32_t>& along_axis = *indices[in.mode];
  while (along_axis.size() < 32 * grid.warps_per_block) {
    along_axis.push_back(along(position_of(along_axis.size(), grid.threads), in.mode));
  }
  const uint32_t* of_warp = &along_axis[32 * step.warp->rank];
  write_each_lane(in, step, [=](int lane) { return of_warp[lane]; });
}

void read_of_block(const Instruction& in, Step& step) {
  const unsigned value = along(kOfBlock[in.mode / 3].read(*step.warp->block), in.mode % 3);
  write_each_lane(in, step, [=](int) { return value; });
}

void read_of_thread(const Instruction& in, Step& step) {
  write_each_lane(in, step, [&](int lane) { return kOfThread[in.mode].read({step.warp, lane}); });
}

}  // namespace

Execute special_register(std::string_view name, uint32_t& mode) {
  for (mode = 0; mode < std::size(kOfThread); mode++) {
    if (kOfThread[mode].name == name) return read_of_thread;
  }
  const int axis = name.back() - 'x';
  if (name.size() < 3 || name.end()[-2] != '.' || axis < 0 || axis > 2) return nullptr;
  name.remove_suffix(2);
  for (mode = axis; mode < 3 * std::size(kOfBlock); mode += 3) {
    if (kOfBlock[mode / 3].name == name) return read_of_block;
  }
  mode = axis;
  return name == "%tid" ? read_thread_index : nullptr;
}

}  // namespace sim
