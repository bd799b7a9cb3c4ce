"""What the lesson's bar and the home page ask for. Paths in answers start from the folder."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from course_utils._course import workspace
from course_utils._course.catalogue import Lesson, all_lessons, find_lesson
from course_utils._course.cells import Cell, parse_cells
from course_utils._course.ledger import Ledger
from course_utils._course.manual import CONTENTS, GLOSSARY, copy_manual
from course_utils._course.progress import (
    Progress,
    keep_all_that_is_earned,
    keep_what_is_earned,
    progress_of,
    saved_cells,
    where_to_continue,
)
from course_utils._course.start_page import course_progress, is_unedited, write_start_page
from course_utils._course.workspace import START_PAGE

Json = dict[str, Any]
_PAGES = {"map": START_PAGE, "glossary": GLOSSARY, "manual": CONTENTS}


def lesson(path: Path, request: Json) -> Json | None:
    """The state of an open lesson, whose `notebook` may be unsaved."""
    lessons = {one.path.name: one for one in all_lessons()}
    if path.name not in lessons:
        return None
    this, ledger = lessons[path.name], Ledger(path.parent)
    keep_what_is_earned(this, path.parent, ledger)
    here = [one for name, one in lessons.items() if (path.parent / name).exists() or one == this]
    place, cells = here.index(this), _cells(request.get("notebook"))
    return {
        **_described(progress_of(this, path.parent, ledger, cells)),
        "isOlder": this.is_newer_than(cells),
        "previous": _named(here[place - 1]) if place else None,
        "next": _named(here[place + 1]) if place + 1 < len(here) else None,
        "resets": ledger.resets[this.name],
    }


def original(path: Path, request: Json) -> Json | None:
    """The lesson of which `notebook` is a copy, by its exercises' ids."""
    ids = {cell.id for cell in _cells(request.get("notebook"))}
    for one in all_lessons():
        if any(exercise.cell_id in ids for exercise in one.exercises):
            return {**_named(one), "isThere": (path.parent / one.path.name).exists()}
    return None


def home(path: Path, request: Json) -> Json:
    """`open` has the notebooks that are open in the browser, by their files' names."""
    keep_all_that_is_earned(path.parent)
    unsaved = {Path(name).stem: _cells(book) for name, book in request.get("open", {}).items()}
    course = course_progress(path.parent, unsaved)
    onward = where_to_continue(course)
    return {
        "lessons": [_described(one) for one in course],
        "onward": onward and onward.path.name,
        "hasNotes": path.exists() and not is_unedited(path),
    }


def pages(path: Path, _: Json) -> Json:
    """For a folder that was filled before there was a manual, or that has lost a page."""
    copy_manual(path.parent)
    if not (path.parent / START_PAGE).exists():
        write_start_page(path.parent)
    return _PAGES


def add(path: Path, _: Json) -> None:
    workspace.add_missing_lessons(path.parent)


def solution(path: Path, _: Json) -> str:
    copy = workspace.add_solution(find_lesson(path.name), path.parent)
    return str(copy.relative_to(path.parent))


def reset(path: Path, _: Json) -> Json:
    backup = workspace.reset_lesson(find_lesson(path.name), path.parent)
    return {"backup": backup and str(backup.relative_to(path.parent))}


def keep(path: Path, request: Json) -> Json:
    """Backs up what the browser had not saved when the lesson was reset from a terminal."""
    copies = [path, *(path.parent / workspace.BACKUPS).glob(f"{path.stem}.*.ipynb")]
    known, backup = [_sources(saved_cells(copy) or []) for copy in copies], None
    for notebook in reversed(request.get("notebooks", [])):  # the latest is first
        if (sources := _sources(_cells(notebook))) not in known:
            content = f"{json.dumps(notebook, indent=1, sort_keys=True)}\n".encode()
            backup = workspace.add_backup(path, content)
            known.append(sources)
    return {"backup": backup and str(backup.relative_to(path.parent))}


REQUESTS: dict[str, Callable[[Path, Json], object]] = {
    request.__name__: request
    for request in (lesson, original, home, pages, add, solution, reset, keep)
}


def _cells(notebook: object) -> list[Cell]:
    return parse_cells(json.dumps(notebook).encode())


def _sources(cells: Sequence[Cell]) -> list[str]:
    return [cell.source for cell in cells]


def _named(one: Lesson) -> Json:
    return {"file": one.path.name, "number": one.number, "title": one.title}


def _described(progress: Progress) -> Json:
    one = progress.lesson
    return {
        **_named(one),
        "part": one.part,
        "question": one.question,
        "minutes": one.minutes,
        "obstacle": progress.obstacle,
        "exercises": [
            {
                "number": each.number,
                "title": each.title,
                "cell": each.cell_id,
                "check": each.check_id,
                "state": state,
            }
            for each, state in zip(one.exercises, progress.states, strict=True)
        ],
    }
