"""What the course's lessons are, read from the clean copies that learners are given."""

import functools
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from course_utils._course.cells import Cell, read_cells
from course_utils._host.errors import CourseError
from course_utils._host.settings import CONTENT

_DURATION = re.compile(r"\b[Aa]llow (?:about )?(?:(\d+) minutes|an hour)")
CHECK_CALL = re.compile(r"\b(check\(|assert )")


@dataclass(frozen=True)
class Exercise:
    lesson: str  # its name
    number: int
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
    def solution(self) -> Path:
        return CONTENT / "solutions" / self.path.name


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
    duration = _DURATION.search(opening)
    code = [cell for cell in cells if cell.is_code]
    exercises: list[Exercise] = []
    for place, cell in enumerate(code):
        if cell.is_exercise:
            check = next(later for later in code[place:] if CHECK_CALL.search(later.source))
            following = takewhile(lambda later: not later.is_exercise, code[place + 1 :])
            stricter = tuple(later for later in following if later.earlier)
            exercises.append(
                Exercise(path.stem, len(exercises) + 1, cell.id, cell.source, check.id, stricter)
            )
    return Lesson(
        path,
        title=opening.partition("\n")[0].lstrip("# "),
        minutes=int(duration[1] or 60) if duration else None,
        needs_hopper=any("needs_hopper()" in cell.source for cell in code),
        cells=tuple(cells),
        exercises=tuple(exercises),
    )
