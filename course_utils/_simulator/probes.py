"""A few blocks of each launch, run for their faults and reach: see runtime/probing/probe.h."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from course_utils._simulator.observation import estimating, observing
from course_utils._simulator.runtime import runtime


@dataclass(frozen=True)
class Accesses:
    """One launch's loads from one array, or its stores to it."""

    begin: int  # the array's address
    end: int  # the address after the furthest
    most_bytes: float  # if every block moved as much as the busiest that ran
    is_by_last: bool  # the furthest is the last block's


@dataclass(frozen=True)
class ProbedLaunch:
    name: str
    blocks: int
    is_cut: bool  # a block was too long to finish
    has_doubtful_fault: bool  # by values that were not computed
    is_idle: bool  # no block that ran touched global memory
    stores_by_unknown: bool  # such values decide where or whether it stores
    loads_by_unknown: bool
    reaches_host: bool  # through pinned or managed memory
    loads: list[Accesses]  # with an empty one for an array that it is only given
    stores: list[Accesses]


@dataclass
class Probes:
    launches: list[ProbedLaunch] = field(default_factory=list)
    refusals: list[dict[str, Any]] = field(default_factory=list)  # launches that could not start
    copied_to: list[int] = field(default_factory=list)  # by cudaMemcpy and cudaMemset
    has_memcpy: bool = False
    reaches_host: bool = False  # with values that were not computed

    def add(self, record: dict[str, Any]) -> None:
        if "refusal" in record:
            self.refusals.append(record)
        elif "copied" in record:
            self.copied_to.append(record["to"])
            self.has_memcpy |= "Memset" not in record["name"]
            self.reaches_host |= bool(record["is_doubted"])
        else:
            for kind in ("loads", "stores"):
                record[kind] = [Accesses(**each) for each in record[kind]]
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
