"""The cells of a solution that lead up to an exercise, and the checks that judge it."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path, PurePath

from course_utils._build.signatures import host_functions
from course_utils._course.catalogue import Exercise, Lesson, all_lessons
from course_utils._course.cells import Cell, read_cells
from course_utils._course.checks import CHECK_CALL, makes_check

_TOP_LEVEL = re.compile(r"^(?:(?:def|class) +(\w+)|(\w[\w, ]*)=(?!=))", re.MULTILINE)


@dataclass(frozen=True)
class Setting:
    before: tuple[str, ...]  # solved, so that one wrong answer does not cost the next its mark
    solution: str
    after: tuple[tuple[str, bool], ...]  # up to its last check, and whether each cell is one

    @property
    def checks(self) -> list[str]:
        return [source for source, is_check in self.after if is_check]


@functools.cache
def setting_of(exercise: Exercise, as_released: bool = False) -> Setting:
    code = [cell for cell in _solved(exercise.solution) if cell.is_code]
    if as_released:
        code = [replace(cell, source=cell.earlier or cell.source) for cell in code]
    place = [cell.id for cell in code].index(exercise.cell_id)
    following = list(takewhile(lambda cell: not cell.is_exercise, code[place + 1 :]))
    return Setting(
        before=tuple(cell.source for cell in code[:place]),
        solution=code[place].source,
        after=_up_to_last_check(code[place], following),
    )


def exercises_checked_by(cell: str) -> list[tuple[Lesson, Exercise]]:
    """Those of which it makes a check, in any edition."""
    return [
        (edition, exercise)
        for lesson in all_lessons()
        for edition in lesson.editions
        for exercise in edition.exercises
        if any(
            makes_check(cell, check)
            for as_released in (False, True)
            for check in setting_of(exercise, as_released).checks
        )
    ]


@functools.cache
def _solved(solution: Path) -> list[Cell]:
    return read_cells(solution)


@functools.cache
def names_of(exercise: Exercise) -> frozenset[str]:
    """What an answer defines. For an empty cell, that is what the checks ask of it."""
    if names := defined_by(exercise.blank):
        return frozenset(names)
    setting = setting_of(exercise)
    used = re.findall(r"\w+", " ".join(source for source, _ in setting.after))
    return frozenset(defined_by(setting.solution).intersection(used))


def defined_by(source: str) -> set[str]:
    """Its launchers, its file's stem, or its top-level names. The cell need not be valid."""
    first_line, _, body = source.partition("\n")
    if first_line.startswith("%%cuda"):
        return {name for name, _, _ in host_functions(body)}
    if first_line.startswith("%%writefile"):
        return {PurePath(first_line.split()[-1]).stem}
    return set(re.findall(r"\w+", " ".join(map("".join, _TOP_LEVEL.findall(source)))))


def _up_to_last_check(exercise: Cell, following: Sequence[Cell]) -> tuple[tuple[str, bool], ...]:
    """The first check counts, and so does each later one that uses the answer, even indirectly."""
    derived = defined_by(exercise.source)
    checks: list[int] = []
    for place, cell in enumerate(following):
        if cell.source.startswith("%%cuda"):
            continue
        uses_answer = not derived.isdisjoint(re.findall(r"\w+", cell.source))
        if not CHECK_CALL.search(cell.source):
            derived |= defined_by(cell.source) if uses_answer else set()
        # A lesson may go on to break the answer on purpose, and a right one may break differently.
        elif not checks or (uses_answer and _breaks(cell) <= _breaks(following[checks[0]])):
            checks.append(place)
    needed = following[: checks[-1] + 1]
    return tuple((cell.source, place in checks) for place, cell in enumerate(needed))


def _breaks(cell: Cell) -> bool:
    return "fails_with=" in cell.source
