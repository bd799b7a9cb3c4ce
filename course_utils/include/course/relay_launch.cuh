// Launches the relay.
#pragma once

#include <course/detail/relay/pack.cuh>
#include <course/relay_roles.cuh>

namespace course::relay {

// Packs the weights, and launches a persistent grid.
template <float activation(float), bool HINTS>
void launch(const Layer& layer, void* scratch, size_t scratch_bytes, cudaStream_t stream) {
  const Plan plan = lay_out(scratch, layer);
  require(scratch_bytes >= plan.bytes, "more scratch");
  require(layer.out != layer.x, "an output apart from x, whose halos other blocks still read");
  const bool is_aligned = layer.L % 4 == 0 && (size_t(layer.x) | size_t(layer.out)) % 16 == 0;
  const auto chosen =
      is_aligned ? kernel<activation, HINTS, true> : kernel<activation, HINTS, false>;
  const int blocks = plan.tiles < multiprocessors() ? plan.tiles : multiprocessors();
  course::launch(pack<pack_hidden_channel>, plan.chunks * CHUNK, PACKERS, 1, true, stream, plan);
  course::launch(pack<pack_output>, CHANNELS, PACKERS, 1, true, stream, plan);
  course::launch(chosen, blocks, THREADS, 1, true, stream, plan, sizeof(Shared));
}

}  // namespace course::relay
