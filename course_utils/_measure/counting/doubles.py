"""Finds the lines of a step that compute in double, from the PTX of its builds."""

import re
from collections.abc import Iterator

from course_utils._build.builder import Build
from course_utils._build.intermediates import PTX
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
    """Each with its place. They come from the simulator's build, so that all cards agree."""
    return worker.call(_lines_in_double, step, simulated=True)


def _lines_in_double(step: Step) -> list[str]:
    builds = [for_this_backend(built) for built in step.builds() if built.recipe.cuda]
    return list(dict.fromkeys(line for built in builds for line in _lines_of(built)))


def _lines_of(built: Build) -> Iterator[str]:
    ptx = built.library.with_name(PTX).read_text(encoding="utf-8", errors="replace")
    if not _WIDENS.search(ptx):
        return
    files = dict(_FILE.findall(ptx))
    places: list[tuple[str, int]] = []
    for line in ptx.split("\n"):
        if found := _PLACE.findall(line):
            places = own_places(((files[file], int(at)) for file, at in found), built) or places
        elif places and _IN_DOUBLE.match(line):
            name, number = places[0]
            yield built.sources[name].quote(number)
