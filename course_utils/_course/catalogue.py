"""What the course's lessons are, read from the clean copies that learners are given."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from course_utils._course.cells import Cell, read_cells
from course_utils._course.checks import CHECK_CALL
from course_utils._host.errors import CourseError
from course_utils._host.settings import CONTENT

_DURATION = re.compile(r"\b[Aa]llow (?:about )?(?:(\d+) minutes|an hour)")
_QUESTION = re.compile(r"^\*\*(.+)\*\*$", re.MULTILINE)
_EXERCISE = re.compile(r"^#+ Exercise \d+: (.*)", re.MULTILINE)
_PARTS = {  # by their first lessons
    "00": "Bound by memory: GroupNorm and SiLU",
    "06": "Bound by arithmetic: the dilated tower",
    "11": "A whole block in one kernel",
    "14": "Real models, Hopper, and your own kernel",
}


@dataclass(frozen=True)
class Exercise:
    lesson: str  # its name
    number: int
    title: str
    cell_id: str  # of the cell that the learner completes
    blank: str  # that cell's text, as it is handed out
    check_id: str  # of the first cell that judges it
    stricter: tuple[Cell, ...] = ()  # its checks that demand more than when they were released

    def is_stricter_check(self, cell: Cell) -> bool:
        """Whether a learner's cell is one as it is now. An editor may have dropped its metadata."""
        return any(
            cell.source == check.source or (cell.earlier and cell.id == check.id)
            for check in self.stricter
        )


@dataclass(frozen=True)
class Lesson:
    path: Path
    title: str
    question: str  # that it opens with
    minutes: int | None
    needs_hopper: bool
    cells: tuple[Cell, ...]
    exercises: tuple[Exercise, ...]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> str:
        return self.name.partition("_")[0]

    @property
    def part(self) -> str:
        return _PARTS[max((first for first in _PARTS if first <= self.number), default="00")]

    @property
    def solution(self) -> Path:
        return CONTENT / "solutions" / self.path.name

    def is_newer_than(self, cells: Sequence[Cell]) -> bool:
        """Whether a copy's prose differs in more places than a learner's notes would explain."""
        texts = {cell.source for cell in cells}
        prose = [cell.source for cell in self.cells if not cell.is_code]
        return sum(text not in texts for text in prose) > len(prose) / 5

    def is_as_released(self, cells: Sequence[Cell]) -> bool:
        """Any of its stricter checks in a copy shows otherwise, so editing one changes nothing."""
        return not any(one.is_stricter_check(cell) for one in self.exercises for cell in cells)


@functools.cache
def all_lessons() -> list[Lesson]:
    return [_read(path) for path in sorted((CONTENT / "notebooks").glob("*.ipynb"))]


def find_lesson(name: str) -> Lesson:
    """By its number, or by its file's name."""
    lessons = all_lessons()
    for lesson in lessons:
        if name and name.zfill(2) in (lesson.number, lesson.name, lesson.path.name):
            return lesson
    raise CourseError(
        f"There is no lesson {name!r}. Give a number from {lessons[0].number} to "
        f"{lessons[-1].number}."
    )


def _read(path: Path) -> Lesson:
    cells = read_cells(path)
    opening = cells[0].source.strip()
    duration, question = _DURATION.search(opening), _QUESTION.search(opening)
    code = [cell for cell in cells if cell.is_code]
    exercises: list[Exercise] = []
    for place, cell in enumerate(code):
        if cell.is_exercise:
            check = next(later for later in code[place:] if CHECK_CALL.search(later.source))
            following = takewhile(lambda later: not later.is_exercise, code[place + 1 :])
            stricter = tuple(later for later in following if later.earlier)
            heading = _EXERCISE.search(cells[cells.index(cell) - 1].source)
            number, title = len(exercises) + 1, heading[1] if heading else ""
            exercises.append(
                Exercise(path.stem, number, title, cell.id, cell.source, check.id, stricter)
            )
    return Lesson(
        path,
        title=opening.partition("\n")[0].lstrip("# "),
        question=question[1] if question else "",
        minutes=int(duration[1] or 60) if duration else None,
        needs_hopper=any("needs_hopper()" in cell.source for cell in code),
        cells=tuple(cells),
        exercises=tuple(exercises),
    )
