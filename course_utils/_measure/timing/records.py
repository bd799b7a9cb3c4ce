"""Recorded figures, which the benchmark writes and a host without a GPU shows."""

import dataclasses
import datetime
import functools
import json
from pathlib import Path
from typing import Any

from course_utils._host.settings import PACKAGE
from course_utils._measure.timing.results import Card, Comparison, Timing
from course_utils._measure.timing.stopwatch import METHOD

FOLDER = PACKAGE / "_measure" / "recorded"


def own_file(problem: str) -> Path:
    return FOLDER / f"{problem}.json"


def read_own(problem: str) -> list[Comparison]:
    """The course's figures for each of its shapes, if there are any."""
    return read(own_file(problem)).get(problem, [])


def card() -> Card:
    """The one that the course's figures were recorded on."""
    return read_own(min(FOLDER.glob("*.json")).stem)[0].card


def read(path: Path) -> dict[str, list[Comparison]]:
    """Each problem's shapes."""
    stored = json.loads(path.read_text(encoding="utf-8"))["problems"] if path.exists() else {}
    return {name: [_comparison(shape) for shape in shapes] for name, shapes in stored.items()}


def _comparison(stored: dict[str, Any]) -> Comparison:
    timings = tuple(map(Timing.from_json, stored["timings"]))
    return Comparison(**{**stored, "card": Card(**stored["card"]), "timings": timings})


def to_json(problems: dict[str, list[Comparison]]) -> str:
    """With a line for each shape, and under it a line for each timing."""
    dump = functools.partial(json.dumps, ensure_ascii=False)

    def shape(comparison: Comparison) -> str:
        stored = dataclasses.asdict(comparison)
        stored["recorded_on"] = comparison.recorded_on or datetime.date.today().isoformat()
        for timing in stored["timings"]:
            del timing["estimated"]  # a record holds only measurements
        timings = ",\n".join(f"   {dump(timing)}" for timing in stored.pop("timings"))
        return f'  {dump(stored)[:-1]}, "timings": [\n{timings}]}}'

    def problem(name: str) -> str:
        return f" {dump(name)}: [\n" + ",\n".join(map(shape, problems[name])) + "]"

    heading = dump({"format": 1, "unit": "microseconds per call", "method": METHOD})
    return f'{heading[:-1]}, "problems": {{\n' + ",\n".join(map(problem, problems)) + "}}\n"
