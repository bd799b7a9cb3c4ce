"""What the simulator is told before each call of a launcher, and what it has to say after."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from course_utils._build.builder import Build
from course_utils._host.bits import bytes_of
from course_utils._simulator.debug_info import local_variables
from course_utils._simulator.declarations import declarations
from course_utils._simulator.faults import Fault, take_fault, take_remark
from course_utils._simulator.runtime import runtime


@dataclass
class Observation:
    remark: Fault | None = None
    builds: list[Build] = field(default_factory=list)  # one for each call
    launches: list[tuple[Build, dict[str, Any]]] = field(default_factory=list)  # from tallies.cpp
    estimates: list[tuple[Build, dict[str, Any]]] = field(default_factory=list)  # estimate.cpp

    def raise_if_undefined(self, output: torch.Tensor) -> None:
        """For a wrong output. The remark is its cause if the undefined value shows there."""
        if self.remark and (not output.isfinite().all() or holds_undefined(output)):
            raise self.remark


def holds_undefined(tensor: torch.Tensor) -> bool:
    """As runtime/machine/undefined.h writes it."""
    if tensor.itemsize < 2:
        return False
    halves = bytes_of(tensor).view(torch.int16).view(-1, tensor.itemsize // 2)
    return bool((halves == 0x7FF8).all(1).any())


_observations: list[Observation] = []


@contextlib.contextmanager
def observing() -> Iterator[Observation]:
    _observations.append(Observation())
    try:
        yield _observations[-1]
    finally:
        _observations.pop()


def before_call(built: Build) -> None:
    texts = tuple(source.text for source in built.sources.values())
    is_debug = "-G" in built.recipe.cuda_cflags
    runtime().sim_declare(_declarations(texts, tuple(built.ptx_files()) if is_debug else ()))


@functools.cache
def _declarations(texts: tuple[str, ...], debug_ptx: tuple[Path, ...]) -> bytes:
    variables = (
        v for path in debug_ptx for v in local_variables(path.read_text("utf-8", "replace"))
    )
    lines = [f"local {depot} {offset} {size}" for depot, offset, size in variables]
    return "\n".join([declarations(texts), *lines]).encode()


def after_call(built: Build) -> None:
    """Raises the call's fault, if it had one."""
    fault, remark = take_fault(built), take_remark(built)
    launches = runtime().sim_take_counts().splitlines()
    estimates = runtime().sim_take_estimates().splitlines()
    for observation in _observations:
        observation.estimates += [(built, json.loads(launch)) for launch in estimates]
        observation.remark = observation.remark or remark
        observation.builds.append(built)
        observation.launches += [(built, json.loads(launch)) for launch in launches]
    if fault:
        raise fault


@contextlib.contextmanager
def estimating(constants: Mapping[str, float], whole: int) -> Iterator[None]:
    """All launches but the first `whole` run only a sample of their blocks."""
    for name, value in constants.items():
        runtime().sim_set_constant(name.encode(), value)
    runtime().sim_set_estimating(True, whole)
    try:
        yield
    finally:
        runtime().sim_set_estimating(False, 0)


@contextlib.contextmanager
def counting() -> Iterator[None]:
    runtime().sim_set_counting(True)
    try:
        yield
    finally:
        runtime().sim_set_counting(False)


@contextlib.contextmanager
def allowing_unwritten_loads() -> Iterator[None]:
    """For a debug build, in which the simulator cannot tell whether such a value is dropped."""
    runtime().sim_allow_unwritten_loads(True)
    try:
        yield
    finally:
        runtime().sim_allow_unwritten_loads(False)
