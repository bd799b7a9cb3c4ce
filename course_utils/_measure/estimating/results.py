"""What estimating yields. Times are microseconds on an H100."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

CARD = "H100"
# Nine in ten of the launches in docs/estimating.md lie within this factor of their estimate.
LIKELY_FACTOR = 1.35


class Limit(StrEnum):
    """Each completes "Limited by"."""

    LAUNCH = "launch overhead"
    IDLE_SMS = "idle SMs"
    UNEVEN = "uneven work"
    LATENCY = "latency"
    DRAM = "memory bandwidth"
    L2 = "L2 bandwidth"
    L1 = "L1 and shared memory"
    ISSUE = "instruction issue"
    SPECIAL = "special functions"
    DOUBLE = "double precision"
    TENSOR = "tensor cores"
    ATOMICS = "atomics"
    BLOCKS = "starting blocks"


@dataclass(frozen=True)
class Finding:
    """One cause of lost time."""

    text: str  # a whole sentence, which names the line if there is one
    gain: float  # how many times faster the step would be without it
    source: str = ""  # that line's text


@dataclass(frozen=True)
class LaunchEstimate:
    name: str  # of the kernel, or of PyTorch's operator
    microseconds: float
    share: float  # of the step's time
    limit: Limit
    detail: str  # "256 blocks of 512 threads", or how an operator was priced


@dataclass(frozen=True)
class Estimate:
    step: str
    microseconds: float
    limit: Limit  # of the most time
    launches: tuple[LaunchEstimate, ...]
    findings: tuple[Finding, ...] = ()  # the greatest gain first
    doubts: tuple[str, ...] = ()  # what was left out, and where the sample cannot be trusted

    @property
    def likely_range(self) -> tuple[float, float]:
        return self.microseconds / LIKELY_FACTOR, self.microseconds * LIKELY_FACTOR

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Estimate":
        return Estimate(
            stored["step"],
            stored["microseconds"],
            Limit(stored["limit"]),
            tuple(LaunchEstimate(**s | {"limit": Limit(s["limit"])}) for s in stored["launches"]),
            tuple(Finding(**finding) for finding in stored["findings"]),
            tuple(stored["doubts"]),
        )

    def _ipython_display_(self) -> None:
        """estimate has already shown it."""
