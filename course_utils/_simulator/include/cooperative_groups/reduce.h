#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

template <class T>
struct plus {
  T operator()(T a, T b) const { return a + b; }
};

template <class T>
struct less {
  T operator()(T a, T b) const { return b < a ? b : a; }
};

template <class T>
struct greater {
  T operator()(T a, T b) const { return a < b ? b : a; }
};

template <unsigned SIZE, class T, class Combine>
T reduce(thread_block_tile<SIZE> tile, T value, Combine combine) {
  for (int flip = SIZE / 2; flip > 0; flip /= 2) value = combine(value, tile.shfl_xor(value, flip));
  return value;
}

}  // namespace cooperative_groups
