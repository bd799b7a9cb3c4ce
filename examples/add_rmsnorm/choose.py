"""Compares every block size and load width, and Triton. Without a GPU, the times are estimates."""

from steps import in_cuda, in_triton, task

from course_utils import compare

variants = [
    in_cuda.variant(f"{threads} × {2 * values} B", f"-DTHREADS={threads}", f"-DPER_LOAD={values}")
    for threads in (64, 128, 256, 512, 1024)
    for values in (1, 2, 4, 8)
    if threads * values <= 4096
]
timings = compare(task, *variants, in_triton).timings[: len(variants)]
best = min(timings, key=lambda timing: timing.gpu.median)
print(f"The fastest in CUDA is {best.name}.")
