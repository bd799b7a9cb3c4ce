"""Runs solutions and stores their outputs, several at a time."""

import copy
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_utils._course.executing import notebook_client
from course_utils._display.saving import SVG, keep_pictures_only
from course_utils._host import safe_write
from course_utils._run.gpu_lock import WAITING

from . import ROOT


class Disturbed(Exception):
    """A picture holds a timing that should not be published."""


def record(paths: Sequence[Path], jobs: int) -> list[Path]:
    """Returns the lessons that failed. They keep their old outputs, and cost the others nothing."""
    failed = []
    with ProcessPoolExecutor(jobs) as processes:
        # The last lessons are the longest, so they start first.
        started = {processes.submit(_record, path): path for path in reversed(paths)}
        for done in as_completed(started):
            path = started[done]
            if error := done.exception():
                failed.append(path)
                print(f"Did not record {path.name}: {error}", flush=True)
            else:
                print(f"Recorded {path.name}", flush=True)
    return sorted(failed)


def _record(path: Path) -> None:
    lesson = nbformat.read(path, as_version=4)
    metadata = copy.deepcopy(lesson.metadata)
    search = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    with notebook_client(
        lesson,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
    ) as client:
        client.execute(cwd=path.parent, env={**os.environ, "PYTHONPATH": search})
    if warnings := disturbances(lesson):
        raise Disturbed(" ".join(warnings))
    lesson.metadata = metadata
    for cell in (cell for cell in lesson.cells if cell.cell_type == "code"):
        cell.outputs = without_waits(cell.outputs)
    keep_pictures_only(lesson)
    safe_write.replace(path, nbformat.writes(lesson) + "\n")


def without_waits(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Lessons that run side by side wait for each other's timings, and say so."""
    for output in (output for output in outputs if "text" in output):
        output.text = output.text.replace(f"{WAITING}\n", "")
    return [output for output in outputs if output.get("text", True)]


def alt_texts(lesson: NotebookNode) -> list[str]:
    outputs = [output for cell in lesson.cells for output in cell.get("outputs", [])]
    about = [output.get("metadata", {}) for output in outputs]
    return [
        each[kind].get("alt", "") for each in about for kind in ("image/png", SVG) if kind in each
    ]


def disturbances(lesson: NotebookNode) -> list[str]:
    """A panel draws its warnings, so they are read from its alt text."""
    texts = alt_texts(lesson)
    return [line for text in texts for line in text.splitlines() if " was disturbed: " in line]
