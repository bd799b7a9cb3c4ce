"""Varied launches and their times on an H100: the yardstick for `course_utils.estimate`.

Every third family in alphabetical order is set aside. That was fixed before any was timed, and
nothing may be fitted to those. To renew the record, run this from the checkout on a host with the
card and nvcc: python -m tools.launches tools/launches/recorded.json
"""

import json
from pathlib import Path

from .catalogue import FAMILIES
from .launch import Launch

RECORD = Path(__file__).with_name("recorded.json")

_SET_ASIDE = sorted(FAMILIES)[2::3]

LAUNCHES = [
    Launch(family, version, operation, sizes, is_set_aside=family in _SET_ASIDE)
    for family, works in FAMILIES.items()
    for operation, sizes, versions in works
    for version in versions.split()
]


def recorded() -> dict[str, float]:
    """Each launch's median time in microseconds, by name."""
    times = json.loads(RECORD.read_text())["launches"]
    return {name: time["median"] for name, time in times.items()}
