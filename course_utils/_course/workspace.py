"""A learner's own copy of the lessons."""

import contextlib
from pathlib import Path

from .._errors import CourseError
from .._settings import CONTENT


def add_missing_lessons(workspace: Path) -> list[Path]:
    if workspace.is_file():
        raise CourseError(f"{workspace} is a file, and the lessons need a folder.")
    lessons, added = CONTENT / "notebooks", []
    for source in sorted([*lessons.glob("*.ipynb"), *lessons.glob("figures/*")]):
        target = workspace / source.relative_to(lessons)
        target.parent.mkdir(parents=True, exist_ok=True)
        # Mode "x" cannot overwrite, whatever else is writing to the folder.
        with contextlib.suppress(FileExistsError), target.open("xb") as file:
            file.write(source.read_bytes())
            added.append(target)
    return added
