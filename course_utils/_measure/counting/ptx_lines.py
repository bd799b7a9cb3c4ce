"""Finds the lines of a step that a budget may forbid, from the PTX of its builds."""

import re
from collections.abc import Iterator

from course_utils._build.builder import Build
from course_utils._check.harness import Harness
from course_utils._check.verdict import Place
from course_utils._problem.cases import checked_cases
from course_utils._problem.definition import Problem
from course_utils._problem.reference import draw
from course_utils._problem.results import results_on_copies
from course_utils._run import worker
from course_utils._run.rebuilding import for_this_backend
from course_utils._run.step import Step
from course_utils._simulator.observation import observing
from course_utils._simulator.places import own_places

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
_PLACE = re.compile(r"(?:^\s*\.loc|inlined_at)\s+(\d+)\s+(\d+)")
_IN_DOUBLE = re.compile(r"\s*(?:@\S+\s+)?(?!ld|st|mov)[\w.]+\.f64\b")
# sinf and its kin have doubles of their own, but widen no float.
_WIDENS = re.compile(r"\bcvt(?:\.ftz)?\.f64\.f32\b")


def lines_in_double(step: Step, case: Place) -> list[str]:
    return worker.call(_lines, step, case, _IN_DOUBLE, _WIDENS, simulated=True)


def lines_that_wait(step: Step, case: Place, pending: int) -> list[str]:
    """For cp.async, and leave fewer groups pending than that."""
    fewer = "|".join(map(str, range(pending)))
    waits = re.compile(rf".*\bcp\.async\.wait_(?:all|group\s+(?:{fewer})\s*;)")
    return worker.call(_lines, step, case, waits, re.compile("cp.async"), simulated=True)


def _lines(
    step: Step, case: Place, wanted: re.Pattern[str], only_with: re.Pattern[str]
) -> list[str]:
    """Each with its place. They come from the simulator's build, so that all cards agree."""
    builds = [for_this_backend(built) for built in step.builds() if built.recipe.cuda]
    units = {ptx: built for built in builds + _builds_run(step, *case) for ptx in built.ptx()}
    searched = [(built, ptx) for ptx, built in units.items() if only_with.search(ptx)]
    return list(dict.fromkeys(line for unit in searched for line in _lines_of(*unit, wanted)))


def _builds_run(step: Step, problem: Problem, number: int) -> list[Build]:
    """Triton compiles as it launches, and an imported module's builds do not travel."""
    model, inputs = draw(problem, checked_cases(problem)[number])
    with Harness(problem, step) as harness, observing() as observed:
        harness.run(model, inputs, results_on_copies(model, inputs))
    return observed.builds


def _lines_of(built: Build, ptx: str, wanted: re.Pattern[str]) -> Iterator[str]:
    files = dict(_FILE.findall(ptx))
    places: list[tuple[str, int]] = []
    for line in ptx.split("\n"):
        if found := _PLACE.findall(line):
            places = own_places(((files[file], int(at)) for file, at in found), built) or places
        elif places and wanted.match(line):
            name, number = places[0]
            yield built.sources[name].quote(number)
