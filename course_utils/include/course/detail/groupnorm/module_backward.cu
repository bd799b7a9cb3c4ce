// GroupNorm+SiLU's gradients as course_utils.nn asks for them.
#include <course/detail/groupnorm/backward.cuh>
#include <course/detail/groupnorm/backward_channels_last.cuh>
#include <course/detail/groupnorm/module_layer.cuh>

// No kernel leaves more than one part for every 128 positions of a channel.
static size_t most_parts(int N, int C, int HW) { return size_t(N) * C * course::parts_of(HW, 128); }

// The contiguous pass keeps its partials where the other keeps each group's means.
static size_t most_slices(int N, int C, int HW, int G) {
  return most_parts(N, C, HW) / course::groupnorm::WARPS + size_t(N) * G;
}

size_t backward_scratch_bytes(int N, int C, int HW, int G) {
  return (most_parts(N, C, HW) + most_slices(N, C, HW, G) + 1) *
         sizeof(course::groupnorm::backward::Sums);
}

// `statistics` is what groupnorm_forward left. x, dy and dx have one layout, and are not empty.
void groupnorm_backward(const void* x, const void* weight, const void* bias, void* statistics,
                        const void* dy, void* dx, void* dweight, void* dbias, void* scratch, int N,
                        int C, int HW, int G, bool is_channels_last, cudaStream_t stream) {
  using namespace course::groupnorm;
  const auto layer = layer_of(x, weight, bias, statistics, N, C, HW, G);
  layer.require_sizes();
  course::require(most_parts(N, C, HW) < 1u << 30, "fewer samples at a time");
  auto* parts = static_cast<backward::Sums*>(scratch);
  const backward::Pass<NUMBER> p = {
      layer, (const NUMBER*)dy,           (NUMBER*)dx, (NUMBER*)dweight, (NUMBER*)dbias,
      parts, parts + most_parts(N, C, HW)};
  if (is_channels_last) return backward::channels_last(p, stream);
  backward::contiguous(p, (backward::Partial*)p.means, stream);
}
