"""Times one step, one peer or the floor. This is the part of timing that happens in the worker."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._check.diagnosis import diagnose, wrong_kind
from course_utils._check.tolerance import Tolerance, tolerance_for
from course_utils._host.cudnn import cudnn_autotuning
from course_utils._host.errors import CheckFailed, KernelError, Reason
from course_utils._host.tf32 import true_float32, using_tf32
from course_utils._host.torch_internals import inductor_config, tree_leaves, tree_map_only
from course_utils._measure.timing import shortcuts
from course_utils._measure.timing.results import (
    COMPILED,
    EAGER,
    EAGER_FP32,
    FLOOR,
    REFUSES,
    Card,
    Timing,
)
from course_utils._measure.timing.stopwatch import (
    Call,
    Clock,
    Graph,
    input_count,
    lost_share,
    peak_megabytes,
    rough_seconds,
    settle,
    wall_clock,
)
from course_utils._problem.cases import timed_cases
from course_utils._problem.definition import Problem
from course_utils._problem.precision import precision_of
from course_utils._problem.reference import draw, draw_inputs, draw_model
from course_utils._run import worker
from course_utils._run.guarded_memory import poison, unwritten
from course_utils._run.step import Step

COMPILE_MODES = ("default", "max-autotune-no-cudagraphs")


def describe_card() -> Card:
    x = torch.randn(1 << 26, device="cuda")
    copy = Graph([lambda: x * 2] * 2).time().median
    side = 4096
    matrix = x[: side * side].view(side, side)
    with true_float32():
        product = Graph([lambda: matrix @ matrix] * 2).time().median
    halves = matrix.half()
    tensor_product = Graph([lambda: halves @ halves] * 2).time().median
    return Card(
        card_name(),
        versions(),
        round(2 * x.nbytes / copy / 1e3),
        round(2 * side**3 / product / 1e6, 1),
        round(2 * side**3 / tensor_product / 1e6),
        lost_share(),
    )


def card_name() -> str:
    return torch.cuda.get_device_name()


def versions() -> str:
    return f"PyTorch {torch.__version__.split('+')[0]}, CUDA {torch.version.cuda}"


def count_work(problem: Problem, shape: int) -> tuple[int, int]:
    """The fewest bytes moved, and the floating-point operations."""
    model, (inputs,) = _draw(problem, shape, count=1)
    return _work(problem, model, inputs)


def count_work_on_cpu(problem: Problem, shape: int) -> tuple[int, int]:
    with worker.off_the_clock():
        return _work(problem, *draw(problem, timed_cases(problem)[shape]))


def _work(problem: Problem, model: nn.Module, inputs: list[Any]) -> tuple[int, int]:
    output = model(*inputs)
    tensors = [
        t for t in (*tree_leaves(inputs), *model.parameters(), output) if isinstance(t, Tensor)
    ]
    count_bytes = problem.file.bytes_moved or (lambda *_: sum(t.nbytes for t in tensors))
    count_flops = problem.file.flops or (lambda *_: output.numel())
    return count_bytes(model, *inputs), count_flops(model, *inputs)


@cudnn_autotuning(True)
def time_step(
    problem: Problem, shape: int, step: Step, precision: str, role: str, clock: Clock = Graph
) -> Timing:
    settle()
    name = step.name
    model, rotation = _draw(problem, shape)
    like = model(*rotation[0]).contiguous()
    batch = samples = len(like) if problem.file.INDEPENDENT_SAMPLES else 1

    def verify(output: Tensor, inputs: list[Any]) -> str:
        tolerance = _tolerance(problem, model, inputs, precision)
        failure = wrong_kind(output, like)
        if failure is None and not tolerance.admits(output):
            failure = diagnose(output, tolerance, problem.file.MISTAKES, model, inputs)
        if failure:
            case = timed_cases(problem)[shape]
            words = f"{failure.explanation} {failure.evidence}"
            raise CheckFailed(f"{name} is wrong on {case}, so it was not timed. {words}")
        return _class_met(problem, tolerance, output)

    if batch > 1:
        one = step.bind(problem, model, shortcuts.first_samples(rotation[0], 1), like[:1])
        with _unless_refused():
            samples = shortcuts.samples_to_time(batch, rough_seconds(one))
    if samples < batch:
        rotation, like = shortcuts.first_samples(rotation, samples), like[:samples]
    calls = [step.bind(problem, model, inputs, like) for inputs in rotation]

    out = torch.empty_like(like)
    poison(out)
    torch.cuda.synchronize()
    was_refused = True
    with _unless_refused():
        first, was_refused = calls[0](out), False
    if was_refused:
        return Timing(name, role, note=REFUSES)
    torch.cuda.synchronize()
    verify(first, rotation[0])

    timed, shortcut = shortcuts.fewer_calls(calls)
    try:
        graph = clock(timed)
    except RuntimeError:
        raise KernelError(
            f"{name} cannot be recorded in a CUDA graph, which is how it is timed. A step must "
            "not wait for the GPU (cudaDeviceSynchronize, .item()) or call cudaMalloc.",
            Reason.CAPTURE,
        ) from None
    for output in graph.outputs:
        poison(output)
    gpu = graph.time()
    if unwritten(graph.outputs[-1]).any():
        raise CheckFailed(
            f"{name} does its work outside the stream that it is given, where the clock cannot "
            "see it. Launch everything on `stream`."
        )
    meets = verify(graph.outputs[-1], rotation[len(timed) - 1])
    del graph
    timing = _other_clocks(Timing(name, role, gpu, meets=meets, shortcut=shortcut), timed, clock)
    return shortcuts.scaled_up(timing, samples, batch)


def time_peer(problem: Problem, shape: int, name: str, clock: Clock = Graph) -> Timing:
    settle()
    model, rotation = _draw(problem, shape)
    precision = precision_of(problem)
    tolerance = _tolerance(problem, model, rotation[0], precision) if precision != "fp32" else None

    def time_model(forward: Any, note: str = "") -> Timing:
        calls, shortcut = shortcuts.fewer_calls([functools.partial(forward, *i) for i in rotation])
        meets = _class_met(problem, tolerance, calls[0]()) if tolerance else ""
        timing = Timing(
            name, "peer", clock(calls).time(), note=note, meets=meets, shortcut=shortcut
        )
        return _other_clocks(timing, calls, clock)

    if name in (EAGER, EAGER_FP32):
        with at_its_fastest(tf32_products=False, tf32_convolutions=name == EAGER):
            return time_model(model)

    def compiled(mode: str) -> Timing:
        torch.compiler.reset()
        return time_model(torch.compile(model, mode=mode, dynamic=False), mode)

    # A pool of compiling processes takes longer to start than these few kernels take to build.
    with inductor_config().patch(compile_threads=1), at_its_fastest(precision != "fp32", True):
        if name == COMPILED:
            timings = map(compiled, compile_modes(problem))
            return min(timings, key=lambda timing: timing.gpu.median if timing.gpu else math.inf)
        try:
            return time_model(problem.file.PEERS[name](model))
        except Exception as error:  # an older card, say; the other candidates still count
            return Timing(name, "peer", note=f"raised {type(error).__name__}")


def compile_modes(problem: Problem) -> tuple[str, ...]:
    return COMPILE_MODES if problem.file.AUTOTUNE else COMPILE_MODES[:1]


@contextlib.contextmanager
def at_its_fastest(tf32_products: bool, tf32_convolutions: bool) -> Iterator[None]:
    with (
        using_tf32(tf32_products, tf32_convolutions),
        cudnn_autotuning(True),
    ):
        yield


@contextlib.contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except KernelError as error:
        if error.reason != Reason.REFUSED:
            raise


def _tolerance(problem: Problem, model: nn.Module, inputs: list[Any], precision: str) -> Tolerance:
    with worker.off_the_clock(), cudnn_autotuning(False):
        return tolerance_for(model, inputs, problem.file.residual(*inputs), precision)


def _class_met(problem: Problem, tolerance: Tolerance, output: Tensor) -> str:
    if precision_of(problem) == "fp32":
        return ""
    # At full size the allowance for summation is slow to work out, so it is the last resort.
    met = (name for name in tolerance.allowances if tolerance.matches_pytorch(output, name))
    return next(met, None) or tolerance.best_class(output) or "neither"


def time_floor(bytes_moved: int, clock: Clock = Graph) -> Timing:
    settle()
    count = max(1, bytes_moved // 8)  # each float is read and written
    rotation = [torch.randn(count, device="cuda") for _ in range(input_count(4 * count))]
    calls = [functools.partial(torch.mul, x, 2) for x in rotation]
    return _other_clocks(Timing(FLOOR, "floor", clock(calls).time()), calls, clock)


def _other_clocks(timing: Timing, calls: Sequence[Call], clock: Clock) -> Timing:
    kept = calls[0]()

    def again() -> Tensor:
        calls[0]()  # the output is dropped, so that every call reuses its memory too
        return kept

    timing = dataclasses.replace(
        timing,
        python=wall_clock(calls, wait_for_gpu=True),
        unsynchronised=wall_clock(calls, wait_for_gpu=False),
        one_input=clock([again] * len(calls)).time(),
        peak_megabytes=peak_megabytes(calls[0]),
        lost_share=lost_share(),
    )
    torch.cuda.empty_cache()  # the graphs' pools
    return timing


def _draw(
    problem: Problem, shape: int, count: int | None = None
) -> tuple[nn.Module, list[list[Any]]]:
    case = timed_cases(problem)[shape]
    torch.manual_seed(shape)

    def on_gpu() -> list[Any]:
        with torch.device("cuda"):
            inputs: list[Any] = tree_map_only(Tensor, Tensor.cuda, draw_inputs(problem, case))
        return inputs

    first = on_gpu()
    count = count or input_count(sum(value.nbytes for value in first if isinstance(value, Tensor)))
    return draw_model(problem, case).cuda(), [first, *(on_gpu() for _ in range(count - 1))]
