"""Follows the cells that run in a learner's folder, and notes in its ledger how each answer fares.

Cells are known by what they define and check, since not every editor sends their ids.
"""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import ExecutionResult

from course_utils._course.catalogue import Exercise, Lesson, all_lessons, find_lesson
from course_utils._course.cells import tidy
from course_utils._course.checks import makes_check
from course_utils._course.grading.setting import (
    Setting,
    defined_by,
    exercises_checked_by,
    names_of,
    setting_of,
)
from course_utils._course.ledger import Ledger, State
from course_utils._course.progress import keep_what_is_earned, saved_cells
from course_utils._course.start_page import write_start_page
from course_utils._notebook.history import history


@dataclass(frozen=True)
class _Run:
    source: str
    names: set[str]  # that it defines
    has_succeeded: bool


class Tracker:
    def __init__(self, folder: Path, namespace: dict[str, Any]) -> None:
        self._folder, self._namespace = folder, namespace
        self._runs: list[_Run] = []
        self._passed: dict[tuple[Exercise, str], set[str]] = defaultdict(set)  # by the answer
        self._resets = Ledger(folder).resets

    def before_cell(self, _: object) -> None:
        history().taken, history().marks = [], 0
        resets = Ledger(self._folder).resets
        for lesson in all_lessons():
            if resets[lesson.name] > self._resets[lesson.name] and self._forget(lesson):
                print(f"Lesson {lesson.number} was reset, so its old answers are gone from Python.")
        self._resets = resets

    def after_cell(self, result: ExecutionResult) -> None:
        source = tidy(getattr(result.info, "raw_cell", ""))
        error = result.error_before_exec or result.error_in_exec
        self._runs.append(_Run(source, defined_by(source), error is None))
        if not isinstance(error, KeyboardInterrupt | NameError):  # which judge no answer
            for lesson, exercise in exercises_checked_by(source):
                self._judge(lesson, exercise, source, has_passed=error is None)

    def _judge(self, lesson: Lesson, exercise: Exercise, source: str, has_passed: bool) -> None:
        saved = saved_cells(self._folder / lesson.file)
        setting = setting_of(exercise, saved is not None and lesson.is_as_released(saved))
        answer = self._answer(exercise, setting)
        if saved is None or answer is None or find_lesson(lesson.name).edition_in(saved) != lesson:
            return
        made = {check for check in setting.checks if makes_check(source, check)}
        passed, state = self._passed[exercise, answer.source], State.UNCHECKED
        is_given = any(answer.source == cell.source for cell in lesson.cells)
        if made and not is_given and not self._is_stale(exercise, answer):
            if not has_passed:
                passed -= made
                state = State.FAILED
            elif answer.has_succeeded:  # or it was an earlier answer's definitions that passed
                passed |= made
                state = State.SOLVED if passed == set(setting.checks) else State.PARTLY
        ledger = Ledger(self._folder)
        keep_what_is_earned(lesson, self._folder, ledger)
        cells = [replace(c, source=answer.source) if c.id == exercise.cell_id else c for c in saved]
        try:
            ledger.note(exercise, answer.source, state, history().marks * (state == State.SOLVED))
        except OSError as error:
            print(f"Your progress could not be noted: {error}")
        if state == State.SOLVED:
            with contextlib.suppress(OSError):  # it only repeats the ledger
                write_start_page(self._folder, unsaved={lesson.name: cells})

    def _answer(self, exercise: Exercise, setting: Setting) -> _Run | None:
        """The cell whose definitions a check now sees."""
        names = names_of(exercise)
        for run in reversed(self._runs):
            # A check may itself take one of those names, as when it loads the answer's file.
            given = (
                defined_by(check) for check in setting.checks if makes_check(run.source, check)
            )
            if (run.names & names).difference(*given):
                return run
        return None

    def _is_stale(self, exercise: Exercise, answer: _Run) -> bool:
        """Whether the check was of a launcher that a cell in between kept from an older answer."""
        names = names_of(exercise)
        older = {run.source for run in self._runs if run.names >= names}
        bodies = {_body(text) for text in older if text.startswith("%%cuda")}
        bodies.discard(_body(answer.source))
        built = (build for step in history().taken or () for build in step.builds())
        return (
            bool(bodies)
            and answer.has_succeeded
            and any(tidy(one.recipe.cuda).strip() in bodies for one in built)
        )

    def _forget(self, lesson: Lesson) -> bool:
        """Or a check would go on passing under a blank exercise. Whether there was anything."""
        names: set[str] = set()
        for exercise in (one for edition in lesson.editions for one in edition.exercises):
            own = names_of(exercise)
            if any(run.names >= own for run in self._runs):
                names.update(own, *(defined_by(text) for text, _ in setting_of(exercise).after))
        for name in names:
            self._namespace.pop(name, None)
        self._runs = [run for run in self._runs if not run.names & names]
        return bool(names)


def _body(cuda_cell: str) -> str:
    return cuda_cell.partition("\n")[2].strip()
