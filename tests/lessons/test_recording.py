"""tools.lessons record, on small notebooks in real kernels."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from course_utils._run.gpu_lock import WAITING
from tools import ROOT, lessons, recording

# Each waits for the other, so one after the other would fail.
MEET_AND_WAIT = """
import os, pathlib, time
from course_utils._run.gpu_lock import tell_the_terminal

pathlib.Path(f"{os.getpid()}.ready").touch()
deadline = time.time() + 120
while len(list(pathlib.Path().glob("*.ready"))) < 2:
    assert time.time() < deadline
    time.sleep(0.01)
tell_the_terminal(True)
print("met")
"""

DISTURBED_PANEL = """
import dataclasses
from course_utils._display.panel import Panel
from course_utils._measure.timing import records, results

shape = records.read_own("silu")[0]
timings = tuple(dataclasses.replace(timing, lost_share=0.5) for timing in shape.timings)
snapshot = results.Snapshot(dataclasses.replace(shape, timings=timings))
Panel("silu", [shape.shape], 0, "bars").show(0, snapshot)
"""


def record(folder, *options, **sources):
    paths = [folder / f"{name}.ipynb" for name in sources]
    for path, source in zip(paths, sources.values(), strict=True):
        nbformat.write(new_notebook(cells=[new_code_cell(source)]), path)
    command = [sys.executable, "-m", "tools.lessons", "record", *options, *map(str, paths)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return result, {path.stem: lessons.read(path).cells[0].outputs for path in paths}


def test_lessons_run_side_by_side_and_keep_no_word_of_waiting(tmp_path):
    result, outputs = record(tmp_path, "--jobs", "2", one=MEET_AND_WAIT, other=MEET_AND_WAIT)
    assert result.returncode == 0, result.stdout
    assert [printed.text for [printed] in outputs.values()] == ["met\n"] * 2


def test_lessons_that_start_together_have_no_ports_to_clash_over(tmp_path):
    asked = "import ipykernel; print(ipykernel.get_connection_info())"
    _, outputs = record(tmp_path, "--jobs", "2", one=asked, other=asked)
    one, other = (json.loads(printed.text) for [printed] in outputs.values())
    assert one["transport"] == other["transport"] == "ipc" and one["ip"] != other["ip"]
    assert {path.name for path in tmp_path.iterdir()} == {"one.ipynb", "other.ipynb"}


def test_a_broken_or_disturbed_lesson_is_not_stored_and_the_others_are(tmp_path):
    result, outputs = record(tmp_path, good="print(7)", shaky=DISTURBED_PANEL, broken="1 / 0")
    assert outputs["good"][0].text == "7\n" and outputs["shaky"] == outputs["broken"] == []
    assert "floor was disturbed: other programs took 50%" in result.stdout
    assert "ZeroDivisionError" in result.stdout
    assert result.returncode == 1 and "old outputs: broken.ipynb, shaky.ipynb" in result.stderr


@pytest.mark.parametrize("path", lessons.solutions(), ids=lambda path: path.stem)
def test_no_solution_shows_a_disturbed_timing(path):
    assert recording.disturbances(lessons.read(path)) == []


@pytest.mark.parametrize("path", lessons.solutions(), ids=lambda path: path.stem)
def test_stored_panels_were_measured_and_their_alt_text_has_their_words(path):
    """Without those words, the test above could see no warning."""
    texts = recording.alt_texts(lessons.read(path))
    panels = [text for text in texts if "timing panel for" in text]
    assert panels and all("\nMeasured on " in panel for panel in panels)


@pytest.mark.slow
@pytest.mark.parametrize(("words", "passes"), [(WAITING, True), ("Something else.", False)])
def test_nbval_ignores_a_wait_for_the_gpu_and_no_other_warning(
    tmp_path, monkeypatch, words, passes
):
    cell = new_code_cell(f"import sys; print({words!r}, file=sys.stderr)")
    cell.execution_count = 1
    nbformat.write(new_notebook(cells=[cell]), tmp_path / "lesson.ipynb")
    shutil.copy(ROOT / "conftest.py", tmp_path)
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "lesson.ipynb"]
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ("1 passed" if passes else "1 failed") in result.stdout
