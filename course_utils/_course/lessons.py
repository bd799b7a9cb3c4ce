"""What the course's lessons are, read from the clean copies that learners are given."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import nbformat

from .._errors import CourseError
from .._settings import CONTENT

_DURATION = re.compile(r"\b[Aa]llow (?:about )?(?:(\d+) minutes|an hour)")
CHECK_CALL = re.compile(r"\b(check\(|assert )")


@dataclass(frozen=True)
class Exercise:
    cell: str  # the id of the cell that the learner completes
    unsolved: str  # that cell's text, as it is handed out
    check: str  # the id of the cell that judges it


@dataclass(frozen=True)
class Lesson:
    path: Path
    title: str
    minutes: int | None
    needs_hopper: bool
    exercises: tuple[Exercise, ...]

    @property
    def number(self) -> str:
        return self.path.stem.partition("_")[0]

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
        if name and name.zfill(2) in (lesson.number, lesson.path.stem, lesson.path.name):
            return lesson
    raise CourseError(
        f"There is no lesson {name!r}. Give a number from {lessons[0].number} to "
        f"{lessons[-1].number}."
    )


def _read(path: Path) -> Lesson:
    cells = nbformat.read(path, as_version=4).cells
    opening = cells[0].source.strip()
    duration = _DURATION.search(opening)
    code = [cell for cell in cells if cell.cell_type == "code"]
    exercises = [
        Exercise(cell.id, cell.source, next(c.id for c in code[n:] if CHECK_CALL.search(c.source)))
        for n, cell in enumerate(code)
        if "exercise" in cell.metadata.get("tags", [])
    ]
    return Lesson(
        path,
        title=opening.partition("\n")[0].lstrip("# "),
        minutes=int(duration[1] or 60) if duration else None,
        needs_hopper=any("needs_hopper()" in cell.source for cell in code),
        exercises=tuple(exercises),
    )
