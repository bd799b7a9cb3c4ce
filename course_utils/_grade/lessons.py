"""The course's exercises, each with the cells that lead up to it and the checks that judge it."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._course.lessons import CHECK_CALL
from .._settings import CONTENT
from .cells import Cell, defined_by, read_cells


@dataclass(frozen=True)
class Exercise:
    lesson: str
    number: int
    cell_id: str
    blank: str  # as it is handed out
    solution: str
    before: tuple[str, ...]  # solved, so that one wrong answer does not cost the next its mark
    after: tuple[tuple[str, bool], ...]  # up to its last check, and whether each cell is one


@dataclass(frozen=True)
class Lesson:
    name: str
    cells: tuple[Cell, ...]
    exercises: tuple[Exercise, ...]


@functools.cache
def lessons() -> list[Lesson]:
    found = []
    for path in sorted((CONTENT / "solutions").glob("*.ipynb")):
        handed_out = read_cells(CONTENT / "notebooks" / path.name)
        blanks = {cell.id: cell.source for cell in handed_out}
        code = [cell for cell in read_cells(path) if cell.is_code]
        places = [place for place, cell in enumerate(code) if cell.is_exercise]
        exercises = tuple(
            Exercise(
                lesson=path.stem,
                number=number,
                cell_id=code[place].id,
                blank=blanks[code[place].id],
                solution=code[place].source,
                before=tuple(cell.source for cell in code[:place]),
                after=_up_to_last_check(code[place], code[place + 1 : end]),
            )
            for number, (place, end) in enumerate(zip(places, [*places[1:], None], strict=True), 1)
        )
        found.append(Lesson(path.stem, tuple(handed_out), exercises))
    return found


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
