"""Sets estimates against times that were recorded on an H100. It needs no GPU.

python -m tools.accuracy renews the table and the plot in docs/estimating.md.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from course_utils import problem
from course_utils._course.steps import steps_by_problem
from course_utils._measure.estimating.estimator import estimate_call, estimate_step
from course_utils._measure.timing import records
from tools import ROOT, launches

PAGE = ROOT / "docs" / "estimating.md"
APART = 1.3  # two times that are closer make no pair


@dataclass(frozen=True)
class Trial:
    work: str  # trials of the same work are paired
    name: str
    measured: float
    estimated: float
    seconds: float  # that estimating took

    @property
    def error(self) -> float:
        return max(self.estimated / self.measured, self.measured / self.estimated)


@dataclass(frozen=True)
class Accuracy:
    median: float
    nine_in_ten: float
    worst: float
    pairs: int
    pairs_in_order: int


def accuracy_of(trials: Sequence[Trial]) -> Accuracy:
    errors = [trial.error for trial in trials]
    is_in_order = [
        slow.estimated > fast.estimated
        for slow, fast in itertools.permutations(trials, 2)
        if slow.work == fast.work and slow.measured >= APART * fast.measured
    ]
    return Accuracy(
        float(np.median(errors)),
        float(np.quantile(errors, 0.9, method="inverted_cdf")),
        max(errors),
        len(is_in_order),
        sum(is_in_order),
    )


def launch_trials(is_set_aside: bool) -> Iterator[Trial]:
    recorded = launches.recorded()
    for launch in launches.LAUNCHES:
        if launch.is_set_aside == is_set_aside:
            launcher, arguments = launch.launcher(), tuple(launch.arguments("cpu"))
            started = time.perf_counter()
            estimated = estimate_call(launcher, arguments, {}).microseconds
            seconds = time.perf_counter() - started
            yield Trial(launch.work, launch.version, recorded[launch.name], estimated, seconds)


def course_trials() -> Iterator[Trial]:
    """Each step at each shape that has a time."""
    for name, listed in steps_by_problem().items():
        steps = {step.name: step for step in listed}
        for shape, comparison in enumerate(records.read_own(name)):
            for timing in comparison.timings:
                if timing.name in steps and timing.gpu:
                    step = steps[timing.name].load()
                    started = time.perf_counter()
                    estimated = estimate_step(problem(name), step, shape).microseconds
                    seconds = time.perf_counter() - started
                    work = f"{name} at {comparison.shape}"
                    yield Trial(work, timing.name, timing.gpu.median, estimated, seconds)


SETS: dict[str, Callable[[], Iterator[Trial]]] = {
    "Launches set aside": lambda: launch_trials(is_set_aside=True),
    "The other launches": lambda: launch_trials(is_set_aside=False),
    "The course's steps": course_trials,
}
