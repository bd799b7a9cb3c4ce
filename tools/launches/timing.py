"""Checks a launch's output, and times it as the course times a step."""

import dataclasses
import functools

import torch
from torch import Tensor

from course_utils._measure.timing import stopwatch

from .launch import Launch
from .work import Argument

# The largest error, as a share of the largest expected value. Integers must be exact.
_TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1e-2}


def check(launch: Launch, device: str) -> None:
    out, *others = launch.arguments(device)
    assert isinstance(out, Tensor)
    launch.launcher()(out, *others)
    expected = launch.expected(device)
    error = float((out.double() - expected).abs().max() / expected.abs().max())
    if not error <= _TOLERANCES.get(out.dtype, 0):
        raise ValueError(f"The output is off by {error:.2g} of the largest value.")


def measure(launch: Launch) -> dict[str, float]:
    """The median and quartiles in microseconds, and how many copies of the tensors took turns."""
    check(launch, "cuda")
    launcher, arguments = launch.launcher(), launch.arguments("cuda")

    def call(own: list[Argument]) -> Tensor:
        launcher(*own)
        assert isinstance(own[0], Tensor)
        return own[0]

    nbytes = sum(a.nbytes for a in arguments if isinstance(a, Tensor))
    affordable = stopwatch.calls_per_round(stopwatch.rough_seconds(lambda: call(arguments)))
    count = min(stopwatch.input_count(nbytes), max(2, affordable))
    copies = [[a.clone() if isinstance(a, Tensor) else a for a in arguments] for _ in range(count)]
    spread = stopwatch.Graph([functools.partial(call, own) for own in copies]).time()
    return {**dataclasses.asdict(spread), "copies": count}
