"""Each family's works: an operation, its sizes, and the launchers in kernels/ that do it."""

from . import operations as op
from .launch import Operation

_GATHERS = "one_per_thread four_per_thread small_grid"
_IMAGE_FILTERS = "image_global image_shared image_eight_per_thread"
_MMA = "from_global ldmatrix_padded async_pipeline"
_WMMA = "global_1x1 shared_padded double_buffered"

FAMILIES: dict[str, list[tuple[Operation, tuple[int, ...], str]]] = {
    "bank_conflicts": [
        (op.autocorrelation, (150_001, 16), "pitch_32 pitch_33 pitch_34 pitch_40"),
        (op.substitution, (1 << 21, 48), "shared_table table_per_lane global_table"),
    ],
    "cheap_maps": [
        (op.axpy, (12_000_003,), "scalar vectors tiny_blocks eight_blocks chunk_per_thread"),
        (op.axpy, (1 << 19,), "huge_blocks vectors grid_stride one_block"),
    ],
    "column_sums": [
        (
            op.column_sum,
            (3000, 4096),
            "thread_per_column block_per_column strips bands_with_atomics",
        ),
        (
            op.column_sum,
            (40_009, 100),
            "thread_per_column block_per_column strips bands_with_atomics",
        ),
    ],
    "divergence": [
        (op.four_recurrences, (1_500_000, 100), "branch_outside branch_inside sorted_in_block"),
        (op.gcd, (700_001,), "euclid bit_by_bit stein"),
    ],
    "gathers": [
        (op.random_gather, (3_000_001, 200_000), _GATHERS),
        (op.random_gather, (1 << 22, 1 << 25), _GATHERS),
        (op.sorted_gather, (1_000_003, 4_000_000), _GATHERS),
        (op.embedding, (16_384, 30_522, 384), "thread_per_row thread_per_value warp_per_row"),
    ],
    "gemv": [
        (
            op.gemv,
            (4096, 4096),
            "thread_per_row warp_per_row block_per_row warp_vectors sum_in_memory",
        ),
        (op.gemv, (10_007, 132), "thread_per_row warp_per_row block_per_row"),
    ],
    "half_precision": [
        (op.swiglu, (11_008 * 1000,), "swiglu_scalar swiglu_pairs swiglu_eights"),
        (
            op.row_length,
            (5003, 1536),
            "length_warp_scalar length_warp_eights length_block_pairs length_thread_eights",
        ),
    ],
    "heavy_maps": [
        (op.gelu, (5_000_011,), "gelu_intrinsics gelu_float gelu_powf gelu_double"),
        (op.sine_series, (1 << 20, 200), "series_intrinsics series_float series_double"),
        (op.channel_bias, (16, 96, 57, 57), "bias_divide_32 bias_divide_64 bias_block_per_plane"),
    ],
    "histograms": [
        (op.histogram, (1 << 23,), "global_atomics shared_many_blocks shared_grid_stride"),
        (op.skewed_histogram, (1920 * 1080,), "global_atomics warp_aggregated shared_grid_stride"),
        (
            op.scatter_add,
            (60_001, 5000, 96),
            "scatter_thread_per_row scatter_warp_per_row scatter_block_per_row",
        ),
    ],
    "local_arrays": [
        (op.top_eight, (100, 100_003), "top_local top_shared top_registers"),
        (op.tally, (64, 1 << 18), "tally_local tally_registers tally_shared tally_global"),
    ],
    "matmul_float": [
        (
            op.matmul,
            (1280, 1536, 1024),
            "uncoalesced naive shared_tiles registers_4x4 registers_8x8",
        ),
        (op.matmul, (333, 517, 259), "naive shared_tiles registers_4x4 registers_8x8"),
    ],
    "matmul_mma": [
        (op.half_linear, (3072, 2048, 2048), f"{_MMA} ldmatrix_unpadded async_waited_at_once"),
        (op.half_linear, (384, 1152, 800), _MMA),
    ],
    "matmul_wmma": [
        (op.half_matmul, (2560, 4096, 1024), f"{_WMMA} global_4x4 shared_unpadded"),
        (op.half_matmul, (512, 640, 736), _WMMA),
    ],
    "norms": [
        (
            op.layernorm,
            (8192, 1024),
            "thread_per_row warp_per_row block_per_row in_registers one_thread_sums",
        ),
        (op.layernorm, (197, 3000), "warp_per_row block_per_row in_registers"),
    ],
    "ragged": [
        (op.segment_sum, (50_021, 40_000), "segment_per_thread segment_per_warp segment_per_block"),
        (
            op.earlier_pairs,
            (12_289,),
            "triangle_threads triangle_warps triangle_blocks triangle_folded",
        ),
    ],
    "row_sums": [
        (op.row_sum, (2048, 8192), "thread_per_row warp_per_row block_vectors interleaved_tree"),
        (
            op.row_sum,
            (30_011, 52),
            "thread_per_row warp_per_row interleaved_tree one_thread_adds_slots",
        ),
    ],
    "scans": [
        (
            op.cumsum,
            (2048, 4000),
            "thread_per_row warp_per_row hillis_steele brent_kung block_shuffles",
        ),
        (op.cumsum, (37, 30_011), "warp_per_row hillis_steele block_shuffles"),
    ],
    "softmax": [
        (op.softmax, (4096, 2000), "thread_per_row warp_per_row block_per_row online in_registers"),
        (op.softmax, (64, 50_257), "warp_per_row block_per_row online"),
    ],
    "stencils": [
        (op.line_filter, (4_410_007,), "line_global line_shared line_five_per_thread"),
        (op.image_filter, (2160, 3840), f"{_IMAGE_FILTERS} image_uncoalesced"),
        (op.image_filter, (481, 643), _IMAGE_FILTERS),
    ],
    "totals": [
        (
            op.total,
            (5_000_011,),
            "atomic_per_thread atomic_per_warp one_block tree_per_block grid_stride_vectors",
        ),
        (op.total, (1 << 19,), "one_block tree_per_block grid_stride_vectors"),
    ],
    "transposes": [
        (
            op.transpose,
            (4096, 4096),
            "strided_stores strided_loads tile_unpadded tile_padded tile_of_1024_threads",
        ),
        (op.transpose, (1001, 777), "strided_stores strided_loads tile_padded"),
    ],
}
