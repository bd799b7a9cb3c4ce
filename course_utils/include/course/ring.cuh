// A ring of slots in shared memory, which some warps fill and others use. From lesson 15.
#pragma once

#include <course/mbarrier.cuh>

namespace course {

// One arrival for a warp, once all its lanes have come this far.
__device__ inline void arrive_as_warp(Barrier& barrier) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) arrive(barrier);
}

// A warp that has read a slot with plain loads calls publish_stores() before it gives the slot back
// to a bulk copy. An arrival does not wait for those loads.
//
// Both sides number the items 0, 1, 2 and so on. Item n lies in slot n % SLOTS, on lap n / SLOTS.
template <class Slot, int SLOTS>
struct Ring {
  // Any item's number becomes one of these. A hot loop keeps one, and spares itself the division.
  struct Item {
    int slot, lap;

    __device__ Item(unsigned n) : slot(n % SLOTS), lap(n / SLOTS) {}
    __device__ void advance() {
      if (++slot == SLOTS) slot = 0, lap++;
    }
  };

  Slot slots[SLOTS];
  Barrier full[SLOTS], empty[SLOTS];

  // How many arrivals it takes to fill a slot, and to empty it.
  __device__ void set_up(int fillers, int users) {
    for (int i = 0; i < SLOTS; i++) {
      course::set_up(full[i], fillers);
      course::set_up(empty[i], users);
    }
  }

  __device__ Slot& wait_until_empty(Item n) {
    wait(empty[n.slot], n.lap - 1);
    return slots[n.slot];
  }

  __device__ const Slot& wait_until_full(Item n) {
    wait(full[n.slot], n.lap);
    return slots[n.slot];
  }

  __device__ Barrier& full_of(Item n) { return full[n.slot]; }
  __device__ Barrier& empty_of(Item n) { return empty[n.slot]; }
};

}  // namespace course
