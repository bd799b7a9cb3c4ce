// Launches a kernel that is made of the resident pieces.
#pragma once

#include <course/detail/resident/helpers.cuh>
#include <course/detail/resident/pack.cuh>
#include <course/detail/resident/workers.cuh>

namespace course::resident {

// Packs one layer. Call it for each in order, with the same scratch: the last call runs them all.
inline void add_layer(void (*kernel)(Tower), Tower tower, const Layer& layer, const float* x,
                      float* out, cudaStream_t stream) {
  require(layer.dilation > 0, "a dilation of at least 1");
  require(0 <= layer.number && layer.number < tower.layers, "the number of one of the layers");
  tower.x = x;
  tower.out = out;
  launch(pack, tower.layer_ranges(), WORKERS, 1, true, stream, Packing{tower, layer});
  if (layer.number + 1 < tower.layers) return;
  launch_together(kernel, tower.groups * tower.tiles, THREADS, sizeof(Shared), stream, tower);
}

}  // namespace course::resident
