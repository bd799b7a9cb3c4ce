// Launches a kernel that is made of the relay's pieces.
#pragma once

#include <course/relay_expand.cuh>
#include <course/relay_pack.cuh>
#include <course/relay_project.cuh>

namespace course::relay {

// Whether every row of x and out starts on 16 bytes.
inline bool is_aligned(const Layer& layer) {
  return layer.L % 4 == 0 && (size_t(layer.x) | size_t(layer.out)) % 16 == 0;
}

// Packs the weights, and launches a persistent grid.
inline void launch(void (*kernel)(Plan), const Layer& layer, void* scratch, size_t scratch_bytes,
                   cudaStream_t stream) {
  const Plan plan = lay_out(scratch, layer);
  require(scratch_bytes >= plan.bytes, "more scratch");
  require(layer.out != layer.x, "an output apart from x, whose halos other blocks still read");
  const int blocks = plan.tiles < multiprocessors() ? plan.tiles : multiprocessors();
  pack<<<CHANNELS + plan.chunks * CHUNK, PACKERS, 0, stream>>>(plan);
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
  kernel<<<blocks, THREADS, sizeof(Shared), stream>>>(plan);
}

}  // namespace course::relay
