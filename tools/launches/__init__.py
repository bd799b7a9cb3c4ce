"""Varied launches and their times on an H100: the yardstick for `course_utils.estimate`.

A third of the families are set aside: they were chosen before they were timed, and nothing may be
fitted to them. One that has been used to mend the model must leave that list. To renew the record,
run this from the checkout on a host with the card and nvcc:

    python -m tools.launches tools/launches/recorded.json
"""

import importlib
import json
from pathlib import Path

from .launch import KERNELS, Launch

RECORD = Path(__file__).with_name("recorded.json")

FAMILIES = sorted(path.stem for path in KERNELS.glob("*.cu"))
_SET_ASIDE = """argmax attention batched_products casts convolutions diffusion dot_products
    gram_matrices losses optimisers pooling recurrences rotary sparse"""

LAUNCHES = [
    Launch(family, version, work.operation, work.sizes, is_set_aside=family in _SET_ASIDE.split())
    for family in FAMILIES
    for work in importlib.import_module(f"{__name__}.families.{family}").WORKS
    for version in work.versions.split()
]


def recorded() -> dict[str, float]:
    """Each launch's median time in microseconds, by name."""
    times = json.loads(RECORD.read_text())["launches"]
    return {name: time["median"] for name, time in times.items()}
