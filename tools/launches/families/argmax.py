from ..work import Task, Work, counts, reals


def argmax_of_rows(rows: int, columns: int) -> Task:
    return Task([counts(rows), reals(rows, columns, bound=8), rows, columns], lambda x: x.argmax(1))


def argmax_of_planes(images: int, classes: int, pixels: int) -> Task:
    tensors = counts(images, pixels), reals(images, classes, pixels, bound=8)
    return Task([*tensors, images, classes, pixels], lambda x: x.argmax(1))


WORKS = [
    Work(argmax_of_rows, (48, 50257), "thread_per_row shared_tree block_shuffles"),
    Work(argmax_of_rows, (40000, 1000), "thread_per_row shared_tree warp_quads"),
    Work(argmax_of_planes, (6, 21, 360 * 480), "thread_per_pixel warp_per_pixel four_pixels"),
]
