"""What timing yields. Times are microseconds per call."""

from dataclasses import dataclass
from typing import Any

EAGER, COMPILED, FLOOR = "eager PyTorch", "torch.compile", "floor"
EAGER_FP32 = "eager, no TF32"
RECORDED_NOTICE = "RECORDED figures of the course's own solutions. Your code was not timed."


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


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
    shortcut: str = ""  # how a slow entrant was spared the full method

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


@dataclass(frozen=True)
class Comparison:
    """One problem at one shape."""

    problem: str
    shape: str
    card: Card
    bytes_moved: int
    flops: int
    timings: tuple[Timing, ...]
    recorded_on: str | None = None  # a date, if these are the course's figures and not yours

    @property
    def floor(self) -> float | None:
        return next((t.gpu.median for t in self.timings if t.role == "floor" and t.gpu), None)

    @property
    def has_classes(self) -> bool:
        return any(timing.meets for timing in self.timings)

    def _ipython_display_(self) -> None:
        """compare has already shown it."""
