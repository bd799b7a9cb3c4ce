"""One launch, as the simulator's timing/estimate.cpp reports it."""

from dataclasses import dataclass
from typing import Any

from course_utils._build.builder import Build
from course_utils._measure.estimating.calibration import constants
from course_utils._measure.estimating.results import Limit
from course_utils._simulator.places import own_places
from course_utils._simulator.triton_advice import TritonBuild

_SATURATED, _UNEVEN = 0.7, 1.4


@dataclass(frozen=True)
class Line:
    place: str = ""  # "line 14"
    source: str = ""


@dataclass(frozen=True)
class Cause:
    name: str
    line: Line
    left: float  # the share of the launch's time that mending it would leave
    amount: float
    count: float
    warps: float


@dataclass(frozen=True)
class Launch:
    name: str
    is_triton: bool
    microseconds: float  # without the overhead
    overhead: float
    blocks: int
    threads: int
    resident: int  # blocks that fit on an SM
    registers: int
    shared_bytes: int
    footprint: float  # bytes, each once
    updated: float  # bytes that it both loads and stores
    dram_bytes: float
    unevenness: float
    instructions: float  # of all its warps
    share_unsearched: float  # of its blocks, if their work may be uneven
    writes: bool  # in any block that ran
    skips_waits: bool
    takes_work_from_counter: bool
    doubt: Line | None  # where it goes by data that were not computed
    flag: Line | None  # where it goes one of two ways, by one such word
    branch: Line | None  # where it branches by such data, if only by floats
    retries: Line | None  # where it updates global memory by a loop of atomicCAS
    busy: dict[Limit, float]  # each unit's share of the time, on the busiest SM
    causes: list[Cause]

    @staticmethod
    def from_json(built: Build, given: dict[str, Any]) -> "Launch":
        def line_at(places: list[tuple[str, int]]) -> Line:
            for name, number in own_places(places, built):
                return Line(built.sources[name].place(number), built.sources[name].line(number))
            return Line()

        causes = [
            Cause(c["name"], line_at(c["places"]), c["left"], c["amount"], c["count"], c["warps"])
            for c in given["causes"]
        ]
        places = ("doubt", "flag", "branch", "retries")
        lines = {key: line_at(given[key]) for key in places if given[key] is not None}
        busy = {Limit[unit]: share for unit, share in given["busy"].items()}
        fields: dict[str, Any] = {**given, **lines, "causes": causes, "busy": busy}
        return Launch(is_triton=isinstance(built, TritonBuild), **fields)

    @property
    def share_of_sms(self) -> float:
        return min(self.blocks / constants()["multiprocessors"], 1)

    @property
    def limit(self) -> Limit:
        busiest = max(self.busy, key=self.busy.__getitem__)
        if self.overhead > self.microseconds:
            return Limit.LAUNCH
        is_shared_by_all = busiest in (Limit.DRAM, Limit.ATOMICS)
        if self.share_of_sms <= 0.5 and not (is_shared_by_all and self.busy[busiest] > _SATURATED):
            return Limit.IDLE_SMS
        if self.unevenness > _UNEVEN:
            return Limit.UNEVEN
        return busiest if self.busy[busiest] > _SATURATED else Limit.LATENCY
