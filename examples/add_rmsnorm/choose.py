"""Compares every block size and load width, and Triton. Without a GPU, the times are estimates."""

from steps import in_cuda, in_triton, task

from course_utils import compare

variants = {
    (threads, values): in_cuda.variant(
        f"{threads} × {2 * values} B", f"-DTHREADS={threads}", f"-DPER_LOAD={values}"
    )
    for threads in (64, 128, 256, 512, 1024)
    for values in (1, 2, 4, 8)
    if threads * values <= 4096
}
timings = compare(task, *variants.values(), in_triton).timings
times = {key: timing.gpu.median for key, timing in zip(variants, timings, strict=False)}

# Of those that tie, the widest loads make the fewest requests.
tied = [key for key in times if times[key] <= 1.02 * min(times.values())]
best = min(tied, key=lambda key: (-key[1], times[key]))
print(f"{len(tied)} of {len(times)} tie. The choice is {variants[best].__name__}.")
