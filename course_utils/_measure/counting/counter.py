"""Runs a step on the simulator with its counters on, and adds them up line by line."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from course_utils._build.builder import Build
from course_utils._check.harness import Harness
from course_utils._host.errors import (
    INCONCLUSIVE,
    BuildError,
    CourseError,
    KernelError,
    Reason,
    during,
)
from course_utils._measure.counting.results import Counts, Line, Request
from course_utils._problem.cases import all_cases, checked_cases
from course_utils._problem.definition import Problem
from course_utils._problem.reference import draw
from course_utils._problem.resizing import small
from course_utils._problem.results import results_on_copies
from course_utils._run import worker
from course_utils._run.step import Step
from course_utils._simulator.limits import largest_simulated, refuse_if_too_large
from course_utils._simulator.observation import counting, observing
from course_utils._simulator.places import own_places

_KINDS = {"reads": "load", "writes": "store", "atomically updates": "atomic"}


def choose_cases(problem: Problem, shape: Sequence[int] | None) -> list[int]:
    """Places in all_cases: the one of this shape, or else the checked ones, largest first."""
    shapes = [tuple(case.shape) for case in all_cases(problem)]
    if shape is None:
        return sorted(
            {shapes.index(tuple(case.shape)) for case in checked_cases(problem)}, reverse=True
        )
    if tuple(shape) not in shapes:
        known = ", ".join(map(str, dict.fromkeys(shapes)))
        raise CourseError(f"{problem.name} has no case of shape {shape}. It has {known}.")
    return [shapes.index(tuple(shape))]


def count_step(problem: Problem, step: Step, shape: Sequence[int] | None = None) -> Counts:
    """Without a shape, on the largest case that both the step and the simulator take."""
    sizes = [problem]
    if not problem.file.CASES and shape is None:
        sizes = list(dict.fromkeys([largest_simulated(problem), small(problem)]))
    *larger, smallest = [(size, number) for size in sizes for number in choose_cases(size, shape)]
    for size, number in larger:
        try:
            return _count_in_worker(size, number, step)
        except KernelError as error:
            if size == problem and error.reason not in (Reason.REFUSED, Reason.TOO_MUCH_WORK):
                raise
    return _count_in_worker(*smallest, step)


def why_not_counted(error: CourseError) -> str | None:
    """None if the step is to blame, and not the simulator."""
    if isinstance(error, BuildError):
        return "The simulator cannot build it."
    is_beyond_it = isinstance(error, KernelError) and error.reason in INCONCLUSIVE
    return str(error) if is_beyond_it else None


def _count_in_worker(problem: Problem, number: int, step: Step) -> Counts:
    refuse_if_too_large(problem, all_cases(problem)[number])
    with during(f"counting {step.name}"):
        return worker.call(_count, problem, step, number, simulated=True)


def _count(problem: Problem, step: Step, number: int) -> Counts:
    case = all_cases(problem)[number]
    torch.manual_seed(number)
    model, inputs = draw(problem, case)
    with Harness(problem, step) as harness, observing() as observed, counting():
        harness.run(model, inputs, results_on_copies(model, inputs))
        return summarise(step.name, str(case), observed.launches, harness.tensors)


def summarise(
    step: str, case: str, launches: list[tuple[Build, dict[str, Any]]], tensors: dict[str, Tensor]
) -> Counts:
    lines: dict[object, Line] = {}
    for built, launch in launches:
        blocks_before = {key: line.blocks for key, line in lines.items()}
        for key, line in sorted(_lines(built, launch), key=lambda found: found[0]):
            line = dataclasses.replace(line, blocks=blocks_before.get(key, 0) + launch["blocks"])
            lines[key] = _merged(lines[key], line) if key in lines else line
    loads = [s for _, launch in launches for s in launch["sites"] if s["verb"] == "reads"]
    reads = {
        name: sum(s["bytes"] for s in loads if 0 <= s["begin"] - t.data_ptr() < t.nbytes) / t.nbytes
        for name, t in tensors.items()
        if t.nbytes
    }
    return Counts(step, case, tuple(lines.values()), reads, len(launches))


def _lines(built: Build, launch: dict[str, Any]) -> Iterator[tuple[tuple[Any, ...], Line]]:
    """Each with a key that puts the cell's own lines first, in order."""

    def keyed(places: list[tuple[str, int]], **fields: Any) -> tuple[tuple[Any, ...], Line]:
        name, number = next(iter(own_places(places, built)), ("cell", 0))
        source = built.sources[name]
        line = Line(source.place(number), source.line(number), **fields)
        return (name != "cell", name, number, line.source, line.kind, line.array), line

    for site in launch["sites"]:
        yield keyed(
            site["places"],
            kind=_KINDS[site["verb"]],
            is_shared=bool(site["is_shared"]),
            start=site["begin"] % 32,
            samples=tuple(
                Request(**{**s, "offsets": tuple(s["offsets"])}) for s in site["samples"]
            ),
            **{
                n: site[n] for n in ("array", "requests", "cost", "ideal", "bytes", "element_bytes")
            },
        )
    for barrier in launch["barriers"]:
        yield keyed(barrier["places"], kind=Reason.BARRIER, requests=barrier["requests"])


def _merged(a: Line, b: Line) -> Line:
    added = ("requests", "cost", "ideal", "bytes", "samples")
    return dataclasses.replace(b, **{name: getattr(a, name) + getattr(b, name) for name in added})
