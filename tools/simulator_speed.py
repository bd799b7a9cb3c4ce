"""Times the simulator and its builds, for the table in docs/benchmark.md.

FUSED_COURSE_BACKEND=simulator taskset -c 0 python -m tools.simulator_speed
"""

import resource
import statistics
import time
import uuid
from collections.abc import Callable

import torch

from course_utils import load_inline, problem
from course_utils._check.harness import Harness
from course_utils._course.steps import steps_of
from course_utils._problem.definition import Problem
from course_utils._problem.results import Results
from course_utils._run import worker
from course_utils._run.step import Step

SHAPE = (8, 256, 24, 24)
_CLASSIC = """#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void relu_kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = fmaxf(x[i], 0.0f);
}

torch::Tensor relu(torch::Tensor x) {
  auto out = torch::empty_like(x);
  const int n = x.numel();
  relu_kernel<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), out.data_ptr<float>(), n);
  return out;
}"""


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def edited(source: str) -> str:
    """So that no cache has it."""
    return f"{source}\nconstexpr int edit_{uuid.uuid4().hex} = 0;"


def _run(groupnorm: Problem, step: Step, samples: int) -> tuple[float, float]:
    model, x = groupnorm.file.Model(SHAPE[1], 32), torch.randn(samples, *SHAPE[1:])
    with Harness(groupnorm, step) as harness, torch.no_grad():
        like = Results({"out": x})
        seconds = median_seconds(lambda: harness.run(model, [x], like), 5 if samples < 10 else 1)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    groupnorm = problem("groupnorm_silu")
    steps = {step.name: step for step in steps_of(groupnorm)}
    for name in ("naive", "two_kernels"):
        for samples in (SHAPE[0], 10 * SHAPE[0]):
            step = steps[name].load()
            worker.stop()
            seconds, megabytes = worker.call(_run, groupnorm, step, samples)
            print(f"{name}, {samples} samples: {seconds:.3f} s, and {megabytes:.0f} MB in all")

    cell = next(cell for cell in steps["naive"].cells if "void naive(" in cell).partition("\n")[2]
    x, out, ones = torch.randn(1, 2, 3, 4), torch.empty(1, 2, 3, 4), torch.ones(2)

    def run_cell() -> None:
        library = load_inline("cell", cuda_sources=edited(cell))
        library.naive(x, ones, ones, out, *x.shape, 1, 1e-5)

    def build_classic() -> None:
        declaration = edited("torch::Tensor relu(torch::Tensor x);")
        load_inline("classic", declaration, edited(_CLASSIC), functions=["relu"])

    print(f"An edited cell, to its first result: {median_seconds(run_cell, 7):.2f} s")
    print(f"Building a classic extension: {median_seconds(build_classic, 1):.0f} s")


if __name__ == "__main__":
    main()
