"""What timing yields. Times are microseconds per call."""

import math
from dataclasses import dataclass
from typing import Any

from course_utils._check.verdict import Verdict
from course_utils._measure.counting.results import Counts
from course_utils._measure.estimating.results import Estimate

EAGER, COMPILED, FLOOR = "eager PyTorch", "torch.compile", "floor"
EAGER_FP32 = "eager, no TF32"
REFUSES, PENDING = "refuses this shape", "…"  # as a timing's note

# With an H100 to themselves, the course's candidates spread by about 2% at most.
_MOST_SPREAD = 0.05
_MOST_TIMES_THE_WALL_CLOCK = 1.25
_MOST_LOST_SHARE = 0.03


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @property
    def relative(self) -> float:
        return (self.high - self.low) / 2 / self.median


def _lost_to_others(share: float | None) -> str:
    is_much = share is not None and share > _MOST_LOST_SHARE
    return f"other programs took {share:.0%} of the GPU's time" if is_much else ""


@dataclass(frozen=True)
class Timing:
    name: str
    role: str  # "yours", "step", "peer" or "floor"
    gpu: Spread | None = None  # None if it was not timed; `note` then says why
    python: Spread | None = None
    # Two ways of getting it wrong, measured so that a lesson can show them.
    one_input: Spread | None = None
    unsynchronised: Spread | None = None
    note: str = ""
    meets: str = ""  # the strictest precision class, where the problem has a choice
    peak_megabytes: float | None = None  # that one call allocates, its output included
    shortcut: str = ""  # how a slow candidate was spared the full method
    lost_share: float | None = None  # of the GPU's time, to other processes, just afterwards
    estimated: bool = False  # and not measured; `gpu` then holds the likely range

    @property
    def disturbance(self) -> str:
        """The sign, if there is one, that something else used the GPU meanwhile."""
        if self.estimated:
            return ""
        if self.gpu and self.gpu.relative > _MOST_SPREAD:
            return f"its rounds spread by ±{self.gpu.relative:.0%}"
        # A load that lasts through every round leaves no spread, but may miss the next clock.
        wall_clock = self.python.median if self.python else math.inf
        if self.gpu and self.gpu.median > _MOST_TIMES_THE_WALL_CLOCK * wall_clock:
            return "its GPU time is above its time from Python"
        # One that slows both clocks alike still leaves gaps in this process's use of the GPU.
        return _lost_to_others(self.lost_share)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Timing":
        fields: Any = {k: Spread(**v) if isinstance(v, dict) else v for k, v in stored.items()}
        return Timing(**fields)


@dataclass(frozen=True)
class Card:
    name: str
    versions: str
    gigabytes_per_second: float
    teraflops: float  # in true float32
    tensor_teraflops: float | None = None  # with float16 operands
    lost_share: float | None = None

    @property
    def disturbance(self) -> str:
        return _lost_to_others(self.lost_share)


@dataclass(frozen=True)
class Comparison:
    """One problem at one shape."""

    problem: str
    shape: str
    card: Card
    bytes_moved: int
    flops: int
    timings: tuple[Timing, ...]
    recorded_on: str | None = None  # a date, if all but your own figures are recorded

    @property
    def floor(self) -> float | None:
        return next((t.gpu.median for t in self.timings if t.role == "floor" and t.gpu), None)

    @property
    def has_classes(self) -> bool:
        return any(timing.meets for timing in self.timings)

    @property
    def warnings(self) -> list[str]:
        lines = [f"{t.name} was disturbed: {t.disturbance}." for t in self.timings if t.disturbance]
        if self.card.disturbance:
            lines.append(f"The roofline was disturbed: {self.card.disturbance}.")
        return lines + ["Something else may be using the GPU. Time it again."] * bool(lines)

    def _ipython_display_(self) -> None:
        """compare has already shown it."""


@dataclass(frozen=True)
class Progress:
    comparison: Comparison  # so far
    done: int
    total: int
    next_up: str | None


@dataclass(frozen=True)
class Standing:
    """What goes with the time of one of the learner's steps."""

    name: str
    # These two are measured if the step is, and estimated if it is.
    last: Timing | None = None
    solution: Timing | None = None
    recorded_solution: Timing | None = None
    is_the_solution: bool = False
    estimate: Estimate | None = None
    verdict: Verdict | None = None  # if that is why it has no time
    counts: Counts | None = None
    last_counts: Counts | None = None
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    """All that the panel has so far, at one shape."""

    comparison: Comparison
    standings: tuple[Standing, ...] = ()
    doing: str = ""  # next; nothing if it is finished

    @property
    def is_measured(self) -> bool:
        comparison = self.comparison
        return not comparison.recorded_on and not any(t.estimated for t in comparison.timings)

    def yours(self) -> list[tuple[Timing, Standing]]:
        timings = (timing for timing in self.comparison.timings if timing.role == "yours")
        return list(zip(timings, self.standings, strict=False))  # some may be still to come
