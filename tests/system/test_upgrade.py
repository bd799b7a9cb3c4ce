"""What users stored with the release, opened by today's package.

`make test` runs a part of this, and `make test-upgrade` all of it. The lessons and problem files come
from git. Those in release/ were written by the release's own code, and must never be edited.
"""

import csv
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
import torch
from against_float64 import DEVICE

from course_utils import course_map, export, problem
from course_utils._host.tf32 import true_float32
from course_utils.nn import fuse
from tools import ROOT

RELEASE = "56f3a94"
STORED = ROOT / "tests" / "release"
PROBLEMS = """dilated_block dilated_tower groupnorm_silu groupnorm_silu_backward layernorm_gelu
    layernorm_stats row_sum separable_block silu small_unet""".split()  # noqa: SIM905


def all_and_in_ci(names, in_ci):
    return [pytest.param(n, marks=[pytest.mark.whole_release] * (n != in_ci)) for n in names]


def run(folder, *arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]


@pytest.fixture
def release(tmp_path, request):
    command = ["git", "archive", RELEASE, "solutions", "problems"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        give_up = pytest.fail if request.node.get_closest_marker("whole_release") else pytest.skip
        give_up(f"needs a clone that has the commit {RELEASE}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    return tmp_path


@pytest.mark.parametrize("number", all_and_in_ci([f"{n:02}" for n in range(18)], in_ci="01"))
def test_a_solved_lesson_runs_keeps_its_progress_and_gets_full_marks(release, number):
    (lesson,) = (release / "solutions").glob(f"{number}_*.ipynb")
    run(release, "pytest", "--nbval-lax", lesson)

    notebook = nbformat.read(lesson, as_version=4)
    answers = [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", [])]
    for cell in answers:  # as a learner would have written it
        cell.source = re.sub(r".*(BEGIN|END) SOLUTION.*\n?", "", cell.source)
    (folder := release / "handed-in" / "ada").mkdir(parents=True)
    nbformat.write(notebook, folder / lesson.name)
    assert answers and f"**{len(answers)} of " in str(course_map(folder))

    run(release, "course_utils", "grade", folder.parent, "--seconds=900")
    with open(release / "grades.csv", encoding="utf-8-sig") as file:
        marks = [(row["mark"], row["reason"]) for row in csv.DictReader(file)]
    assert marks == [("1", "")] * len(answers)


def test_a_slow_answer_keeps_its_mark_only_in_a_notebook_from_before_speed_was_judged(release):
    name, folder = "00_first_kernel.ipynb", release / "handed-in"
    slow = "%%cuda\n" + (ROOT / "tests/lessons/answers/00_1_slow_in_double.cu").read_text()
    folder.mkdir()
    for learner, source in [("old", release / "solutions"), ("new", ROOT / "notebooks")]:
        notebook = nbformat.read(source / name, as_version=4)
        first, second = (c for c in notebook.cells if "exercise" in c.metadata.get("tags", []))
        first.source, second.source = slow, ""
        for cell in notebook.cells:  # taking the budgets out is no way round them
            cell.source = re.sub(r", budget=Budget\(.*slowdown.*?\)", "", cell.source)
        nbformat.write(notebook, folder / f"{learner}.ipynb")

    run(release, "course_utils", "grade", folder, "--seconds=900")
    with open(release / "grades.csv", encoding="utf-8-sig") as file:
        rows = {row["learner"]: row for row in csv.DictReader(file) if row["exercise"] == "1"}
    assert (rows["old"]["mark"], rows["new"]["mark"]) == ("1", "0")
    assert all("computes in double" in row["reason"] for row in rows.values())


@pytest.mark.parametrize("name", all_and_in_ci(PROBLEMS, in_ci="row_sum"))
def test_a_problem_file_accepts_its_own_model_and_not_a_wrong_one(release, name):
    path = release / "problems" / f"{name}.py"
    source = path.read_text(encoding="utf-8")
    new = "class ModelNew(Model):\n  def forward(self, *x): return {} * super().forward(*x)"
    for factor, status in [(1, 0), (1.02, 1)]:
        (release / "new.py").write_text(f"{source}\n{new.format(factor)}", encoding="utf-8")
        command = [sys.executable, "-m", "course_utils", "check", path, "new.py", "--no-timing"]
        result = subprocess.run(command, cwd=release, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr


def test_an_exported_file_passes_and_is_still_known_as_unedited(tmp_path, cuda):
    path = shutil.copy(STORED / "exported.py", tmp_path)
    run(tmp_path, "course_utils", "check", "silu", path, "--no-timing")
    idle = cuda("void idle(const float* x, float* out, cudaStream_t stream) {}").idle
    export(problem("silu"), idle, path)
    assert "launch_idle" in (tmp_path / "exported.py").read_text()


def test_a_saved_model_gives_its_output_and_can_be_fused_again(launches):
    """It has a GroupNorm after `fuse`, and one of each module."""
    saved = torch.load(STORED / "saved.pt", map_location=DEVICE, weights_only=False)
    model, x = saved["model"], saved["x"]
    with true_float32():
        torch.testing.assert_close(model(x), saved["out"])
        assert fuse(model).fused == ("0",)
        launches.clear()
        torch.testing.assert_close(model(x), saved["out"])
    assert launches.count("groupnorm_forward") == 2
