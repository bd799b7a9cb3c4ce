"""Progress follows the answer that passed. Cells run in a real IPython, with the real checks."""

import json
import re
import sys
from types import SimpleNamespace

import nbformat
import pytest

from course_utils import _cli, course_map
from course_utils._course import workspace
from course_utils._course.catalogue import all_lessons, find_lesson
from course_utils._course.checks import makes_check
from course_utils._course.grading.setting import setting_of
from course_utils._course.ledger import LEDGER, Ledger
from course_utils._course.progress import keep_what_is_earned, progress_of, where_to_continue
from course_utils._course.start_page import START_PAGE, course_progress, write_start_page
from course_utils._notebook.magic import register
from course_utils._notebook.tracking import Tracker
from tools import lessons
from tools.marks import answer_file


class Learner:
    """With one lesson open. Every edit is saved, and no output is."""

    def __init__(self, folder, shell, number, exercise):
        self.folder, self.shell, self.lesson = folder, shell, find_lesson(number)
        self.exercise = self.lesson.exercises[exercise - 1]
        self.setting = setting_of(self.exercise)
        self.right = re.sub(r".*(BEGIN|END) SOLUTION.*\n?", "", self.setting.solution)
        self.path = folder / self.lesson.file
        first, *others = self.setting.before
        assert all(map(self.run, [first, *(text for text in others if "def moments_of" in text)]))

    def run(self, source):
        return self.shell.run_cell(source).success

    def write(self, source, cell_id=None):
        notebook = lessons.read(self.path)
        next(
            c for c in notebook.cells if c.id == (cell_id or self.exercise.cell_id)
        ).source = source
        nbformat.write(notebook, self.path)

    def answer(self, source):
        self.write(source)
        return self.run(source)

    def check(self, place=0):
        return self.run(self.setting.checks[place])

    @property
    def state(self):
        states = progress_of(self.lesson, self.folder, Ledger(self.folder)).states
        return states[self.exercise.number - 1]


@pytest.fixture
def folder(tmp_path):
    workspace.add_missing_lessons(tmp_path)
    write_start_page(tmp_path)
    return tmp_path


@pytest.fixture
def learner(folder, monkeypatch, shell):
    monkeypatch.chdir(folder)
    register(shell)
    register(shell)  # as %load_ext does
    assert len(shell.events.callbacks["post_run_cell"]) == 1
    return lambda number, exercise: Learner(folder, shell, number, exercise)


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["fused-course", *map(str, arguments)])
    _cli.main()


def test_an_exercise_is_solved_only_while_it_holds_the_answer_that_passed(learner, folder):
    ada = learner("03", 2)
    assert ada.run(ada.exercise.blank) and not ada.check() and ada.state == "blank"
    ada.write(wrong := ada.exercise.blank + "  # later")
    assert ada.state == "unchecked"
    assert ada.run(wrong) and not ada.check() and ada.state == "failed"
    assert ada.answer(wrong.replace("0.0, 0.0", "1 / 0, 0")) and not ada.check()
    assert ada.state == "failed"
    assert ada.answer(ada.right) and ada.state == "unchecked"
    assert ada.check() and ada.state == "solved"
    assert "**1 of " in (folder / START_PAGE).read_text()

    # The old function lives on, so the check passes.
    assert not ada.answer(f"{ada.right}\n)") and ada.check() and ada.state == "changed"
    ada.write(f"{ada.right}  \r\n\n")
    assert ada.state == "solved"


def test_an_edit_that_was_never_run_and_an_answer_in_another_cell_earn_nothing(learner):
    ada = learner("03", 2)
    ada.answer(wrong := ada.exercise.blank + "  # later")
    assert ada.run(f"{ada.right}\n{ada.setting.checks[0]}") and ada.state == "changed"
    assert ada.run(ada.right) and ada.check() and ada.state == "changed"
    ada.write(ada.exercise.blank)
    assert ada.state == "blank"
    ada.write(wrong)
    assert ada.state != "solved"


def test_an_answer_counts_in_a_pasted_cell_and_without_ids(learner):
    ada = learner("03", 2)
    for source, state in [(f"{ada.exercise.blank}  # later", "failed"), (ada.right, "solved")]:
        ada.path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": source}]}))
        ada.run(source)
        ada.check()
        assert ada.state == state


@pytest.mark.slow
def test_a_kernel_that_no_longer_compiles_or_a_weakened_check_does_not_count(learner):
    ada = learner("00", 1)
    assert ada.answer(ada.right)
    assert ada.run("check(silu, one_per_thread)") and ada.state == "unchecked"
    assert ada.run(f"print('hello')\n{ada.setting.checks[0]}  # mine") and ada.state == "solved"
    assert not ada.answer(ada.right.replace("expf", "expo")) and ada.state == "changed"
    assert not ada.check() and ada.state == "failed"


@pytest.mark.slow
def test_a_notebook_from_the_release_keeps_its_own_check(learner):
    ada = learner("00", 1)
    notebook = lessons.read(ada.path)
    for cell in notebook.cells:
        cell.source = cell.metadata.pop("fused_course", {}).get("earlier", cell.source)
    nbformat.write(notebook, ada.path)
    assert ada.answer(ada.right) and ada.run("check(silu, one_per_thread)")
    assert ada.state == "solved"


@pytest.mark.slow
def test_every_check_counts_and_none_on_a_launcher_kept_from_an_older_answer(learner):
    ada = learner("04", 2)
    assert ada.answer(ada.right) and ada.check() and ada.state == "partly"
    kept = next(text for text, _ in ada.setting.after if ".variant(" in text)
    assert ada.run(kept)
    last = ada.setting.checks[1].partition("\ncompare")[0]
    assert ada.answer(f"{ada.right}\n// edited") and ada.check()
    assert ada.run(last) and ada.state != "solved"
    assert ada.run(kept) and ada.run(last) and ada.state == "solved"


def test_after_a_reset_the_old_answer_is_gone_from_python(learner, folder, monkeypatch, capsys):
    ada = learner("03", 2)
    assert ada.answer(ada.right) and ada.check() and ada.run("mine = 7")
    command(monkeypatch, "reset", "4", folder)
    assert ada.check()
    command(monkeypatch, "reset", "3", folder)
    assert not ada.check() and ada.state == "blank" and ada.run("mine")
    assert capsys.readouterr().out.count("Lesson 03 was reset") == 1
    assert ada.answer(ada.right) and ada.check() and ada.state == "solved"


def test_a_reset_blanks_an_answer_that_was_written_to_a_file(folder):
    lesson, path = find_lesson("17"), folder / "my_softmax/softmax.py"
    path.parent.mkdir()
    path.write_text("my work")
    workspace.reset_lesson(lesson, folder)
    assert "# Your code here" in path.read_text()
    assert (folder / "my_softmax/softmax.1.py").read_text() == "my work"


def test_what_the_outputs_show_outlives_them(folder, monkeypatch):
    lesson = find_lesson("03")
    notebook, path = lessons.read(lesson.solution), folder / lesson.file
    nbformat.write(notebook, path)
    command(monkeypatch, "lab", folder, "--copy-only")
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs, cell.execution_count = [], None
    nbformat.write(notebook, path)
    assert repr(course_map(folder)).startswith("**3 of ")
    assert "__global__" not in (folder / LEDGER).read_text()


@pytest.mark.parametrize("damage", ["does not compile", "check taken out"])
def test_outputs_do_not_speak_for_a_broken_answer_or_a_gutted_check(folder, damage):
    lesson = find_lesson("03")
    notebook, first = lessons.read(lesson.solution), lesson.exercises[0]
    cells = {cell.id: cell for cell in notebook.cells}
    if damage == "does not compile":
        error = nbformat.v4.new_output("error", ename="BuildError", evalue="", traceback=[])
        cells[first.cell_id].outputs = [error]
    else:
        cells[first.check_id].source = f"# {cells[first.check_id].source}"
    nbformat.write(notebook, folder / lesson.file)
    assert progress_of(lesson, folder, Ledger(folder)).states == ("unchecked", "solved", "solved")


def test_a_damaged_line_of_the_ledger_spoils_no_other(folder):
    first, second, _ = find_lesson("03").exercises
    Ledger(folder).note(first, "one", "solved")
    with open(folder / LEDGER, "ab") as file:
        file.write(b'\n[1]\n7\n\xff\n{"reset": []}\n{"lesson": "03_wel')
    Ledger(folder).note(second, "two", "solved")
    Ledger(folder).note(first, "one", "failed")
    assert [Ledger(folder).state(*one) for one in [(first, "one"), (second, "two")]] == [
        "solved"
    ] * 2


def test_a_ledger_that_cannot_be_used_stops_nothing(learner, folder, capsys):
    (folder / LEDGER).mkdir()
    ada = learner("03", 2)
    assert ada.answer(ada.right) and ada.check() and repr(course_map(folder)).startswith("**0 of")
    printed = capsys.readouterr().out
    assert "progress could not be noted" in printed and "Error in callback" not in printed


@pytest.mark.slow
def test_the_marks_are_those_of_the_answer_in_the_cell(learner, folder):
    ada = learner("P01", 1)

    def marks():
        return progress_of(ada.lesson, folder, Ledger(folder)).marks

    assert ada.run(ada.exercise.blank) and not ada.check() and (ada.state, marks()) == ("blank", 0)
    par = "%%cuda\n" + answer_file(ada.lesson, "par").read_text()
    assert ada.answer(par) and ada.check() and marks() == 2
    assert "●●○ 2 of 3" in (folder / START_PAGE).read_text()
    assert ada.answer(f"{par}\n// again") and marks() == 0
    assert ada.run(re.sub(r"par=[\d.]+", "par=9, best=9", ada.setting.checks[0])) and marks() == 0
    assert ada.answer(ada.right) and ada.check() and marks() == 3
    ada.write(par)
    assert marks() == 2


def test_marks_in_saved_outputs_are_kept(folder):
    lesson = find_lesson("P01")
    notebook = lessons.read(lesson.solution)
    (printed,) = next(c for c in notebook.cells if c.id == lesson.exercises[0].check_id).outputs
    printed.text = printed.text.replace("✓ Close", "○ Close")
    for _ in range(2):
        nbformat.write(notebook, folder / lesson.file)
        assert progress_of(lesson, folder, Ledger(folder)).marks == 2
        keep_what_is_earned(lesson, folder, Ledger(folder))
        printed.text = ""


def test_continue_goes_on_from_the_last_lesson_that_was_begun(folder):
    def onward(*solved):
        for lesson in map(find_lesson, solved):
            (folder / lesson.file).write_bytes(lesson.solution.read_bytes())
        return where_to_continue(course_progress(folder, {})).number

    assert (onward(), onward("P01"), onward("06"), onward("17")) == ("00", "00", "14", "18")
    assert (onward("16"), onward("00")) == ("00", "01")


@pytest.mark.parametrize("as_released", [False, True])
def test_every_exercise_is_solved_by_running_its_solution_from_the_top(folder, as_released):
    """Nothing runs here, and each cell is said to have succeeded. nbval shows that they do."""
    for lesson in all_lessons():
        notebook, tracker = lessons.read(lesson.solution), Tracker(folder, {})
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for cell in code:
            cell.outputs, cell.execution_count = [], None
            if as_released:
                cell.source = cell.metadata.pop("fused_course", {}).get("earlier", cell.source)
        nbformat.write(notebook, folder / lesson.file)
        assert not progress_of(lesson, folder, Ledger(folder)).solved
        for cell in code:
            ran = SimpleNamespace(raw_cell=cell.source)
            tracker.after_cell(
                SimpleNamespace(info=ran, error_before_exec=None, error_in_exec=None)
            )
        assert set(progress_of(lesson, folder, Ledger(folder)).states) == {"solved"}, lesson.name


def test_only_a_folder_that_lab_has_filled_is_written_in(folder):
    workspace.add_missing_lessons(folder / "a checkout")
    copied = workspace.add_solution(find_lesson("03"), folder).parent
    places = (folder, folder / "a checkout", copied, lessons.SOLUTIONS)
    assert [workspace.is_workspace(place) for place in places] == [True, False, False, False]
    tops = [workspace.workspace_of(place / "practice") for place in places]
    assert tops == [folder, None, None, None]


def test_each_check_is_recognised_as_its_own_exercises_and_no_others():
    owners = [
        (exercise, check)
        for lesson in all_lessons()
        for exercise in lesson.exercises
        for as_released in (False, True)
        for check in setting_of(exercise, as_released).checks
    ]
    for exercise, check in owners:
        assert {other for other, theirs in owners if makes_check(check, theirs)} == {exercise}
        assert exercise.title
