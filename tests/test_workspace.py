"""A learner's folder: upgrades, resets, solutions and the start page."""

import nbformat
import pytest

from course_utils import CourseError, course_map
from course_utils._lessons import workspace
from course_utils._lessons.catalogue import all_lessons, find_lesson
from course_utils._lessons.executing import notebook_client
from course_utils._lessons.start_page import START_PAGE, write_start_page
from tools import lessons

WELFORD = find_lesson("3")


@pytest.fixture
def folder(tmp_path):
    workspace.add_missing_lessons(tmp_path)
    return tmp_path


def row(folder, lesson=WELFORD):
    return next(
        line for line in repr(course_map(folder)).splitlines() if f"| [{lesson.title}" in line
    )


def test_an_upgrade_adds_its_lesson_and_touches_no_other(tmp_path, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(workspace, "all_lessons", lambda: all_lessons()[:-1])
        workspace.add_missing_lessons(tmp_path)
    (tmp_path / WELFORD.path.name).write_text("my work")
    assert workspace.add_missing_lessons(tmp_path) == [tmp_path / all_lessons()[-1].path.name]
    assert (tmp_path / WELFORD.path.name).read_text() == "my work"


def test_every_reset_keeps_a_backup_of_its_own(folder):
    mine, backups = folder / WELFORD.path.name, []
    for work in ("first try", "second try"):
        mine.write_text(work)
        backups.append(workspace.reset_lesson(WELFORD, folder))
        assert mine.read_bytes() == WELFORD.path.read_bytes()
    assert [backup.read_text() for backup in backups] == ["first try", "second try"]


def test_a_reset_that_cannot_back_up_changes_nothing(folder):
    (folder / WELFORD.path.name).write_text("my work")
    (folder / "backups").write_text("in the way")
    with pytest.raises(OSError):
        workspace.reset_lesson(WELFORD, folder)
    assert (folder / WELFORD.path.name).read_text() == "my work"


def test_the_originals_are_not_reset(folder, monkeypatch):
    monkeypatch.setattr(workspace, "CONTENT", folder)
    workspace.add_missing_lessons(folder / "notebooks")
    with pytest.raises(CourseError, match="originals"):
        workspace.reset_lesson(WELFORD, folder / "notebooks")


def test_a_solution_comes_with_its_figures_and_keeps_the_learners_notes(folder):
    solution = workspace.add_solution(WELFORD, folder)
    assert "BEGIN SOLUTION" in solution.read_text()
    assert (solution.parent / "figures/merge.svg").is_file()
    solution.write_text("my notes")
    assert workspace.add_solution(WELFORD, folder).read_text() == "my notes"


def test_every_lesson_says_how_long_it_takes():
    assert [lesson.title for lesson in all_lessons() if not lesson.minutes] == []
    assert (find_lesson("00").minutes, WELFORD.minutes) == (45, 60)


def test_the_solutions_finish_the_course_and_clean_lessons_do_not_begin_it(folder):
    assert "You have finished" in repr(course_map(lessons.SOLUTIONS))
    assert repr(course_map(folder)).startswith("**0 of ")
    assert "●" not in repr(course_map(folder))


def test_an_exercise_counts_only_if_it_was_attempted_and_its_check_passed(folder):
    notebook = lessons.read(WELFORD.solution)
    cells, (first, second, third) = {cell.id: cell for cell in notebook.cells}, WELFORD.exercises

    def saved():
        nbformat.write(notebook, folder / WELFORD.path.name)
        return row(folder)

    assert "●●● 3 of 3" in saved()
    error = nbformat.v4.new_output("error", ename="CheckFailed", evalue="", traceback=[])
    cells[first.check_id].outputs = [error]
    assert "○●● 2 of 3" in saved()
    cells[second.check_id].execution_count = None
    assert "○○● 1 of 3" in saved()
    cells[third.cell_id].source = third.blank
    assert "○○○ 0 of 3" in saved()


@pytest.mark.parametrize("text", ["", "[1]", '{"cells": [1]}', "{}"])
def test_a_damaged_lesson_spoils_only_its_own_row(folder, text):
    (folder / WELFORD.path.name).write_text(text)
    assert "cannot be read" in row(folder)
    assert "0 of 2" in row(folder, find_lesson("0"))


def test_the_start_page_is_renewed_until_the_learner_writes_in_it(folder):
    path = folder / START_PAGE
    write_start_page(folder)
    (folder / WELFORD.path.name).write_bytes(WELFORD.solution.read_bytes())
    write_start_page(folder)
    page = lessons.read(path)
    stored = page.cells[1].outputs[0].data["text/markdown"]
    assert stored.startswith("**3 of ")
    with notebook_client(page) as client:
        client.execute(cwd=folder)
    assert page.cells[1].outputs[0].data["text/markdown"] == stored

    page.cells.append(nbformat.v4.new_markdown_cell("my notes"))
    nbformat.write(page, path)
    write_start_page(folder)
    assert "my notes" in path.read_text()
