"""The page that JupyterLab opens on: every lesson, its time, and how far the learner has come.

Progress is read from the saved notebooks, so it travels with them and needs no file of its own.
"""

from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import v4

from course_utils._course.catalogue import Exercise, Lesson, all_lessons
from course_utils._course.cells import Cell, read_cells
from course_utils._course.cut_off import restore
from course_utils._course.workspace import BACKUPS, OnRestore
from course_utils._host.errors import CourseError
from course_utils._host.safe_write import create, replace_with_backup

START_PAGE = "start.ipynb"
_MARK = {"start_page": 1}  # its format
_WELCOME = """\
# Fused CUDA kernels

Take the lessons in order. An exercise counts as solved once its check has passed and you have saved
the lesson. To bring the table up to date, click the cell below and press Shift+Enter."""
_CODE = "from course_utils import course_map\n\ncourse_map()"
_HELP = """\
## If you are stuck

Every exercise has folded hints. Beyond those, choose File > New > Terminal and type:

| Command | Does |
|:--|:--|
| `fused-course solution 03 .` | Puts lesson 03, solved and with a GPU's outputs, in `solutions/` |
| `fused-course reset 03 .` | Starts lesson 03 afresh, and keeps your version in `backups/` |
| `fused-course doctor` | Checks the set-up, and says how to mend it |"""


@dataclass(frozen=True)
class CourseMap:
    markdown: str

    def _repr_markdown_(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return self.markdown


def course_map(folder: str | Path = ".") -> CourseMap:
    """The lessons as a table, with the exercises that are solved in that folder's copies."""
    rows, unfinished, total = [], [], 0
    for lesson in all_lessons():
        solved, words = _progress(lesson, Path(folder))
        link = f"[{lesson.title}]({lesson.path.name})"
        rows.append(f"| {link} | {lesson.minutes or ''} | {words} |")
        total += solved
        if solved < len(lesson.exercises):
            unfinished.append(link)
    exercises = sum(len(lesson.exercises) for lesson in all_lessons())
    onward = f"Next: {unfinished[0]}" if unfinished else "You have finished the course."
    heading = [f"**{total} of {exercises} exercises solved.** {onward}", ""]
    return CourseMap("\n".join([*heading, "| Lesson | Minutes | Solved |", "|:--|--:|:--|", *rows]))


def write_start_page(workspace: Path, on_restore: OnRestore = lambda _: None) -> None:
    """Writes or renews it, unless the learner has changed it or has a file of that name."""
    path, page = workspace / START_PAGE, _page(course_map(workspace).markdown)
    if create(path, page):
        return
    if restored := restore(path, page, workspace / BACKUPS):
        on_restore(restored)
    if _is_unedited(path) and path.read_bytes() != page:
        old = replace_with_backup(path, page, workspace)
        if old and _is_unedited(old):  # the learner may have saved it since we looked
            old.unlink()


def _page(table: str) -> bytes:
    shown = v4.new_output("display_data", {"text/markdown": table})
    cells = [
        v4.new_markdown_cell(_WELCOME, id="welcome"),
        v4.new_code_cell(_CODE, id="map", outputs=[shown]),
        v4.new_markdown_cell(_HELP, id="help"),
    ]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    page = v4.new_notebook(cells=cells, metadata={"kernelspec": kernel, "fused_course": _MARK})
    return f"{nbformat.writes(page)}\n".encode()


def _is_unedited(path: Path) -> bool:
    return [cell.source for cell in _saved_cells(path) or []] == [_WELCOME, _CODE, _HELP]


def _progress(lesson: Lesson, folder: Path) -> tuple[int, str]:
    path = folder / lesson.path.name
    cells = _saved_cells(path)
    if cells is None:
        return 0, "cannot be read" if path.exists() else "not in this folder"
    by_id = {cell.id: cell for cell in cells}
    marks = ["●" if _is_solved(exercise, by_id) else "○" for exercise in lesson.exercises]
    return marks.count("●"), f"{''.join(marks)} {marks.count('●')} of {len(marks)}"


def _is_solved(exercise: Exercise, cells: dict[str, Cell]) -> bool:
    answer, check = cells.get(exercise.cell_id), cells.get(exercise.check_id)
    if not (answer and answer.source != exercise.blank and check and check.has_run_cleanly):
        return False
    saved = (cells[one.id] for one in exercise.stricter if one.id in cells)
    return all(cell.has_run_cleanly for cell in saved if exercise.is_stricter_check(cell))


def _saved_cells(path: Path) -> list[Cell] | None:
    try:
        return read_cells(path)
    except (CourseError, OSError):
        return None
