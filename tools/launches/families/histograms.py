from torch import Tensor, zeros

from ..work import Task, Work, counts, integers, reals


def histogram(n: int) -> Task:
    return Task([counts(256), integers(256, n), n], lambda x: x.bincount(minlength=256))


def skewed_histogram(n: int) -> Task:
    """Half of the values are zero, as in an image with a black background."""
    values = integers(256, n) * integers(2, n)
    return Task([counts(256), values, n], lambda x: x.bincount(minlength=256))


def scatter_add(n: int, entries: int, width: int) -> Task:
    def reference(x: Tensor, places: Tensor) -> Tensor:
        return x.new_zeros(entries, width).index_add(0, places, x)

    inputs = reals(n, width), integers(entries, n)
    return Task([zeros(entries, width), *inputs, n, width], reference)


WORKS = [
    Work(histogram, (1 << 23,), "global_atomics shared_many_blocks shared_grid_stride"),
    Work(skewed_histogram, (2_073_600,), "global_atomics warp_aggregated shared_grid_stride"),
    Work(
        scatter_add,
        (60_001, 5000, 96),
        "scatter_thread_per_row scatter_warp_per_row scatter_block_per_row",
    ),
]
