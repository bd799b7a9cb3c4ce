"""A few blocks of each launch, run for their faults and stores: see runtime/probing/probe.h."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from course_utils._simulator.observation import estimating, observing
from course_utils._simulator.runtime import runtime


@dataclass(frozen=True)
class Stores:
    """Of one launch, to one array."""

    begin: int  # the array's address
    end: int  # the address after the furthest
    most_bytes: float  # if every block stored as much as the busiest that ran
    is_by_last: bool  # the furthest is the last block's


@dataclass(frozen=True)
class ProbedLaunch:
    name: str
    is_cut: bool  # a block was too long to finish
    has_doubtful_fault: bool  # by values that were not computed
    is_idle: bool  # no block that ran touched global memory
    stores_by_unknown: bool  # such values decide where or whether it stores
    reaches_host: bool  # through pinned or managed memory
    stores: list[Stores]


@dataclass
class Probes:
    launches: list[ProbedLaunch] = field(default_factory=list)
    refusals: list[dict[str, Any]] = field(default_factory=list)  # launches that could not start
    copied_to: list[int] = field(default_factory=list)  # by cudaMemcpy and cudaMemset
    reaches_host: bool = False  # with values that were not computed

    def add(self, record: dict[str, Any]) -> None:
        if "refusal" in record:
            self.refusals.append(record)
        elif "copied" in record:
            self.copied_to.append(record["to"])
            self.reaches_host |= bool(record["is_doubted"])
        else:
            record["stores"] = [Stores(**each) for each in record["stores"]]
            self.launches.append(ProbedLaunch(**record))
            self.reaches_host |= bool(record["reaches_host"])


@contextlib.contextmanager
def probing() -> Iterator[Probes]:
    """What it yields is filled in at the end."""
    probes = Probes()
    with estimating({}, whole=0), observing() as observed:
        runtime().sim_set_probing(True)
        try:
            yield probes
        finally:
            runtime().sim_set_probing(False)
            for _, record in observed.estimates:
                probes.add(record)
