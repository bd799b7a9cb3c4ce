"""Finds the lines of a step that a budget may forbid, from the PTX of its builds."""

import re
from collections.abc import Iterator
from pathlib import Path

from course_utils._build.builder import Build
from course_utils._run import worker
from course_utils._run.rebuilding import for_this_backend
from course_utils._run.step import Step
from course_utils._simulator.places import own_places

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
_PLACE = re.compile(r"(?:^\s*\.loc|inlined_at)\s+(\d+)\s+(\d+)")
_IN_DOUBLE = re.compile(r"\s*(?:@\S+\s+)?(?!ld|st|mov)[\w.]+\.f64\b")
# sinf and its kin have doubles of their own, but widen no float.
_WIDENS = re.compile(r"\bcvt(?:\.ftz)?\.f64\.f32\b")


def lines_in_double(step: Step) -> list[str]:
    return worker.call(_lines, step, _IN_DOUBLE, _WIDENS, simulated=True)


def lines_that_wait(step: Step, pending: int) -> list[str]:
    """For cp.async, and leave fewer groups pending than that."""
    fewer = "|".join(map(str, range(pending)))
    waits = re.compile(rf".*\bcp\.async\.wait_(?:all|group\s+(?:{fewer})\s*;)")
    return worker.call(_lines, step, waits, re.compile("cp.async"), simulated=True)


def _lines(step: Step, wanted: re.Pattern[str], only_with: re.Pattern[str]) -> list[str]:
    """Each with its place. They come from the simulator's build, so that all cards agree."""
    builds = [for_this_backend(built) for built in step.builds() if built.recipe.cuda]
    units = ((built, path) for built in builds for path in built.ptx_files())
    lines = (line for unit in units for line in _lines_of(*unit, wanted, only_with))
    return list(dict.fromkeys(lines))


def _lines_of(
    built: Build, path: Path, wanted: re.Pattern[str], only_with: re.Pattern[str]
) -> Iterator[str]:
    ptx = path.read_text(encoding="utf-8", errors="replace")
    if not only_with.search(ptx):
        return
    files = dict(_FILE.findall(ptx))
    places: list[tuple[str, int]] = []
    for line in ptx.split("\n"):
        if found := _PLACE.findall(line):
            places = own_places(((files[file], int(at)) for file, at in found), built) or places
        elif places and wanted.match(line):
            name, number = places[0]
            yield built.sources[name].quote(number)
