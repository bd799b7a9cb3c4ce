"""Times one step, one peer or the floor. This is the part of timing that happens in the worker."""

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._check.diagnosis import diagnose, wrong_kind
from course_utils._check.tolerance import Expected, expect
from course_utils._check.verdict import Failure
from course_utils._host.cudnn import cudnn_autotuning
from course_utils._host.errors import CheckFailed, KernelError, Reason
from course_utils._host.tf32 import true_float32, using_tf32
from course_utils._host.torch_internals import inductor_config, tree_map_only
from course_utils._measure.estimating.filling import filled_if_cheap
from course_utils._measure.estimating.operators import Operators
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
    Events,
    Graph,
    input_count,
    lost_share,
    peak_megabytes,
    rough_seconds,
    settle,
    wall_clock,
)
from course_utils._problem.arguments import named_tensors
from course_utils._problem.cases import timed_cases
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.precision import laxest, precision_of
from course_utils._problem.reference import draw, draw_inputs, draw_model
from course_utils._problem.results import Results, results_of, results_on_copies
from course_utils._run import worker
from course_utils._run.guarded_memory import poison, unwritten
from course_utils._run.step import Step
from course_utils._simulator.observation import Observation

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
    with filled_if_cheap(problem, shape), worker.off_the_clock():
        model, inputs = draw(problem, timed_cases(problem)[shape])
        with Operators(Observation()):  # which leaves out large products
            return _work(problem, model, inputs)


def _work(problem: Problem, model: nn.Module, inputs: list[Any]) -> tuple[int, int]:
    results = results_of(model, inputs)
    written = [tensor for name, tensor in results.tensors.items() if name not in results.aliases]
    tensors = [*tensors_in(inputs), *model.parameters(), *written]
    count_bytes = problem.file.bytes_moved or (lambda *_: sum(t.nbytes for t in tensors))
    count_flops = problem.file.flops or (lambda *_: sum(t.numel() for t in written))
    return count_bytes(model, *inputs), count_flops(model, *inputs)


@cudnn_autotuning(True)
def time_step(
    problem: Problem, shape: int, step: Step, precision: str, role: str, clock: Clock = Graph
) -> Timing:
    settle()
    name = step.name
    model, rotation = _draw(problem, shape)
    like = results_on_copies(model, rotation[0])
    batch = samples = len(tensors_in(rotation[0])[0]) if problem.file.INDEPENDENT_SAMPLES else 1

    def verify(call: Callable[[], Any], inputs: list[Any]) -> str:
        """`call` gives what the step returns for these inputs, which it may update."""
        before = copy.deepcopy((model, inputs)) if like.updated else (model, inputs)
        expected, returned = _expect(problem, *before, precision), call()
        torch.cuda.synchronize()
        if failure := wrong_kind(returned, like):
            raise _wrong(name, timed_cases(problem)[shape], failure)
        results = named_tensors(model, inputs) | like.named(returned)
        for key, tolerance in expected.tolerances.items():
            if not tolerance.admits(results[key]):
                failure = diagnose(key, results[key], tolerance, problem.file.MISTAKES, *before)
                raise _wrong(name, timed_cases(problem)[shape], failure)
        return _class_met(problem, expected, returned)

    if batch > 1:
        first = shortcuts.first_samples(rotation[0], 1)
        one = step.bind(problem, model, first, like.map(lambda tensor: tensor[:1]))
        with _unless_refused():
            samples = shortcuts.samples_to_time(batch, rough_seconds(one))
    if samples < batch:
        rotation = shortcuts.first_samples(rotation, samples)
        like = like.map(lambda tensor: tensor[:samples])
    calls = [step.bind(problem, model, inputs, like) for inputs in rotation]

    out = {key: tensor.new_empty(tensor.shape) for key, tensor in like.outputs.items()}
    for tensor in out.values():
        poison(tensor)
    torch.cuda.synchronize()
    was_refused = True
    with _unless_refused():
        _, was_refused = verify(lambda: calls[0](out), rotation[0]), False
    if was_refused:
        return Timing(name, role, note=REFUSES)

    start = {key: named_tensors(model, rotation[0])[key].clone() for key in like.updated}
    timed, shortcut = shortcuts.fewer_calls(calls)
    try:
        graph = clock(timed)
    except RuntimeError:
        raise KernelError(
            f"{name} cannot be recorded in a CUDA graph, which is how it is timed. A step must "
            "not wait for the GPU (cudaDeviceSynchronize, .item()) or call cudaMalloc.",
            Reason.CAPTURE,
        ) from None
    for returned in graph.outputs:
        for output in _own_outputs(like, returned):
            poison(output)
    gpu = graph.time()
    # One byte may equal the poison by chance.
    if any(t.itemsize > 1 and unwritten(t).any() for t in _own_outputs(like, graph.outputs[-1])):
        raise CheckFailed(
            f"{name} does its work outside the stream that it is given, where the clock cannot "
            "see it. Launch everything on `stream`."
        )
    last = rotation[len(timed) - 1]
    for key, tensor in start.items():  # a thousand updates may have left only infinities
        named_tensors(model, last)[key].copy_(tensor)
    meets = verify(functools.partial(_last_returned, graph, again=bool(start)), last)
    del graph
    timing = _other_clocks(Timing(name, role, gpu, meets=meets, shortcut=shortcut), timed, clock)
    return shortcuts.scaled_up(timing, samples, batch)


def _wrong(name: str, case: Case, failure: Failure) -> CheckFailed:
    words = f"{failure.explanation} {failure.evidence}"
    return CheckFailed(f"{name} is wrong on {case}, so it was not timed. {words}")


def _own_outputs(like: Results, returned: Any) -> list[Tensor]:
    """Those that are not inputs too."""
    return [t for name, t in like.named(returned).items() if t.numel() and name not in like.aliases]


def _last_returned(graph: Graph | Events, again: bool) -> Any:
    if again:
        graph.call_all()
    return graph.outputs[-1]


def time_peer(problem: Problem, shape: int, name: str, clock: Clock = Graph) -> Timing:
    settle()
    model, rotation = _draw(problem, shape)
    precision = precision_of(problem)
    sample = tree_map_only(Tensor, torch.clone, rotation[0])  # which no update in place reaches
    expected = _expect(problem, model, sample, precision) if precision != "fp32" else None

    def time_model(forward: Any, note: str = "") -> Timing:
        calls, shortcut = shortcuts.fewer_calls([functools.partial(forward, *i) for i in rotation])
        fresh = tree_map_only(Tensor, torch.clone, sample)
        meets = _class_met(problem, expected, forward(*fresh)) if expected else ""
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


def _expect(problem: Problem, model: nn.Module, inputs: list[Any], precision: str) -> Expected:
    with worker.off_the_clock(), cudnn_autotuning(False):
        return expect(model, inputs, problem.file.residual(*inputs), precision)


def _class_met(problem: Problem, expected: Expected, returned: Any) -> str:
    if precision_of(problem) == "fp32":
        return ""
    classes = []
    for name, output in expected.like.named(returned).items():
        if tolerance := expected.tolerances.get(name):
            # At full size the allowance for summation is slow to work out, so it comes last.
            met = (c for c in tolerance.allowances if tolerance.matches_pytorch(output, c))
            classes.append(next(met, None) or tolerance.best_class(output) or "neither")
    return "neither" if "neither" in classes else laxest(*classes) if classes else ""


def time_floor(bytes_moved: int, clock: Clock = Graph) -> Timing:
    settle()
    count = max(1, bytes_moved // 8)  # each float is read and written
    rotation = [torch.randn(count, device="cuda") for _ in range(input_count(4 * count))]
    calls = [functools.partial(torch.mul, x, 2) for x in rotation]
    return _other_clocks(Timing(FLOOR, "floor", clock(calls).time()), calls, clock)


def _other_clocks(timing: Timing, calls: Sequence[Call], clock: Clock) -> Timing:
    kept = calls[0]()

    def again() -> Any:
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
