"""Fills the caches of builds and of torch.compile on every core, before anything is timed."""

import functools
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from typing import Any

import torch
from torch import Tensor, nn
from torch.backends import cudnn
from tqdm import tqdm

from course_utils._host.torch_internals import inductor_benchmarker
from course_utils._measure.timing.benchmark import Benchmark
from course_utils._measure.timing.measure import at_its_fastest, compile_modes
from course_utils._measure.timing.processes import killed_after, pool, process_count
from course_utils._problem.cases import timed_cases
from course_utils._problem.definition import Problem
from course_utils._problem.precision import precision_of
from course_utils._problem.reference import draw
from course_utils._problem.results import results_on_copies
from course_utils._run.gpu_lock import timing_lock
from course_utils._run.lesson_step import run_cells
from course_utils._run.step import FunctionStep, Step

_SECONDS_PER_JOB = 400


def warm_up(benchmarks: Sequence[Benchmark]) -> None:
    """Its processes have all ended when it returns. What fails here is left to the benchmark."""
    with pool(process_count()) as processes:
        started = {processes.submit(job): name for name, job in _jobs(benchmarks).items()}
        for done in tqdm(as_completed(started), "compiling", len(started), disable=None):
            if error := done.exception():
                print(f"Could not prepare {started[done]}: {error!r:.300}", file=sys.stderr)


def _jobs(benchmarks: Sequence[Benchmark]) -> dict[str, Callable[[], None]]:
    shapes = [(each, n, label) for each in benchmarks for n, label in enumerate(each.shapes())]
    lessons = {s.cells: f"{s.name} of {each.name}" for each in benchmarks for s in each.earlier}
    return {
        **{
            f"{step.name} of {each.name} at {label}": functools.partial(
                _run_step, each.problem, n, step
            )
            for each, n, label in shapes
            for step in each.yours or [_MODULE] * bool(each.problem.file.MODULE)
        },
        **{
            f"{peer} for {each.name} at {label}": functools.partial(_compile, each.problem, n, peer)
            for each, n, label in shapes
            for peer in (*compile_modes(each.problem), *each.problem.file.PEERS)
        },
        **{name: functools.partial(_build_lesson, cells) for cells, name in lessons.items()},
    }


def _call_module(x: Tensor, module: nn.Module) -> Any:
    return module(x)


_MODULE = FunctionStep(_call_module, "the module")


def _build_lesson(cells: tuple[str, ...]) -> None:
    run_cells(cells)  # whose namespace could not be sent back


@killed_after(_SECONDS_PER_JOB)
def _run_step(problem: Problem, shape: int, step: Step) -> None:
    """A module builds its kernels when it is first called."""
    _tune_alone()
    model, inputs = draw(problem, timed_cases(problem)[shape], "cuda")
    step.bind(problem, model, inputs, results_on_copies(model, inputs))()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


@killed_after(_SECONDS_PER_JOB)
def _compile(problem: Problem, shape: int, peer: str) -> None:
    """`peer` is one of the problem's own, or a mode of torch.compile."""
    _tune_alone()
    model, inputs = draw(problem, timed_cases(problem)[shape], "cuda")
    torch.compiler.reset()
    with at_its_fastest(precision_of(problem) != "fp32", tf32_convolutions=True):
        cudnn.benchmark = False  # its choices would end with this process
        if peer in problem.file.PEERS:
            problem.file.PEERS[peer](model)(*inputs)
        else:
            torch.compile(model, mode=peer, dynamic=False)(*inputs)
    torch.cuda.empty_cache()


@functools.cache
def _tune_alone() -> None:
    """For the rest of this process. The tuner's choices are cached, and a busy GPU misleads it."""
    benchmarker = inductor_benchmarker()
    benchmarker.benchmark_gpu = timing_lock()(benchmarker.benchmark_gpu)
