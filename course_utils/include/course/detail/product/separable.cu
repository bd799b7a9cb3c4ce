// The separable block's two products on Hopper. The filter goes between them.
#include <course/detail/passes/turn.cuh>
#include <course/detail/product/kernel.cuh>

namespace course::product {

struct Block {
  Product expand, project;
  const Parameter *pointwise, *projection;

  // A build's tile and `parts` are for one of the products.
  Block(int N, int C, int E, int L, int parts, bool is_first, Scratch& scratch)
      : expand{{N, L}, C, E, 1, 1}, project{{N, L}, E, C, 1, 1} {
    project.take_weights(scratch);
    if (IS_FLOAT32) expand.take_weights(scratch);
    expand.split.take((is_first ? expand : project).tiles(), parts, scratch);
    project.split = expand.split;
  }

  __host__ __device__ int packing_blocks() const {
    return project.packed_outputs() + (IS_FLOAT32 ? expand.packed_outputs() : 0);
  }
};

// A block packs one output's weights, or turns a tile of x.
__global__ void __launch_bounds__(passes::THREADS) prepare(Block block) {
  const Product& p = block.project;
  const int job = blockIdx.x;
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (job == 0) p.split.clear();
  if (job < p.packed_outputs()) return p.pack<Number>(block.projection, job);
  if (job < block.packing_blocks()) {
    return block.expand.pack<Number>(block.pointwise, job - p.packed_outputs());
  }
  passes::turn(p.residual, p.batch.N, p.outputs, p.batch.L, job - block.packing_blocks(), nullptr,
               [&](auto... where_and_what) {
                 if (IS_FLOAT32) return block.expand.activations().store<Number>(where_and_what...);
                 passes::ChannelsLast::store((Number*)block.expand.rows, p.outputs, p.batch.L,
                                             where_and_what...);
               });
}

}  // namespace course::product

size_t separable_scratch_bytes(int N, int C, int E, int L, int parts, bool is_first) {
  course::Scratch memory(nullptr);
  course::product::Block(N, C, E, L, parts, is_first, memory);
  return memory.bytes;
}

// It packs the weights, and turns x into y. In float32 y is chunked, and it goes on to make `wide`.
// In 16 bits the library does that as fast, so y is channels-last.
void separable_expand(const void* x, const void* pointwise, const void* projection, void* y,
                      void* wide, void* scratch, int N, int C, int E, int L, int parts,
                      cudaStream_t stream) {
  using namespace course;
  using namespace course::product;
  Scratch memory(scratch);
  Block block(N, C, E, L, parts, IS_FLOAT32, memory);
  block.pointwise = (const Parameter*)pointwise, block.projection = (const Parameter*)projection;
  block.project.residual = (const Number*)x;
  block.expand.rows = (Row*)y, block.expand.out = (Number*)wide;
  const int blocks = block.packing_blocks() + passes::tiles_of(N, C, L);
  launch(prepare, blocks, passes::THREADS, 1, true, stream, block);
  if constexpr (IS_FLOAT32) multiply<ToChannelsLast>(block.expand, stream);
}

// `hidden` is chunked. It needs scratch as separable_expand left it.
void separable_project(const void* x, void* hidden, const void* bias, void* out, void* scratch,
                       int N, int C, int E, int L, int parts, cudaStream_t stream) {
  using namespace course::product;
  course::Scratch memory(scratch);
  Product p = Block(N, C, E, L, parts, false, memory).project;
  p.rows = (Row*)hidden, p.bias = (const Parameter*)bias, p.residual = (const Number*)x,
  p.out = (Number*)out;
  multiply<ToChannelsFirst<true>>(p, stream);
}
