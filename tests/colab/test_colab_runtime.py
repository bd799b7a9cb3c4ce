"""Lessons in an environment with Colab's versions: make test-colab.

It downloads about 3 GB. It needs python3.13 on PATH, or another Python in COLAB_PYTHON."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tools import ROOT, lessons

pytestmark = [pytest.mark.colab, pytest.mark.slow]

PINS = Path(__file__).with_name("gpu-runtime.txt")
COMPILER = {"nvidia-cuda-cccl", "nvidia-cuda-crt", "nvidia-cuda-nvcc", "nvidia-nvvm"}
WIDGET = "application/vnd.jupyter.widget-view+json"

# Stands in for the dialog in which a learner chooses the wheel.
UPLOAD = """
import shutil

def upload():
    shutil.copy({wheel!r}, ".")
"""
USE_EVERY_CONTROL = """
import ipywidgets

moved = 0
for control in list(ipywidgets.Widget.widgets.values()):
    if len(getattr(control, "options", ())) > 1:
        control.index = ((control.index or 0) + 1) % len(control.options)
    elif isinstance(control, ipywidgets.IntSlider):
        control.value = control.min if control.value > control.min else control.max
    else:
        continue
    moved += 1
assert moved
"""


class Runtime:
    def __init__(self, folder):
        self.home, self.content, self.handed_out = (folder / n for n in ("env", "content", "out"))
        self.content.mkdir()
        self.spare_toolkit = folder / ".fused-course-cuda"
        writing = [sys.executable, "-m", "course_utils", "colab", self.handed_out]
        subprocess.run(writing, cwd=ROOT, check=True)
        python = os.environ.get("COLAB_PYTHON", "python3.13")
        subprocess.run([python, "-m", "venv", self.home], check=True)
        self.environment = {
            **{
                k: v
                for k, v in os.environ.items()
                if not k.startswith(("PYTHON", "JUPYTER", "CUDA"))
            },
            "PATH": f"{self.home}/bin:/usr/bin:/bin",
            "FUSED_COURSE_CACHE": str(folder / "cache"),
            "HOME": str(folder),
        }
        self.pip("install", "--quiet", "--no-deps", "--no-compile", "-r", PINS)
        colab = next(self.home.glob("lib/*/site-packages")) / "google/colab"
        colab.mkdir(parents=True)
        (colab / "files.py").write_text(UPLOAD.format(wheel=str(*self.handed_out.glob("*.whl"))))

    def run(self, *command):
        result = subprocess.run(
            command, cwd=self.content, env=self.environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def pip(self, *arguments):
        return self.run("python", "-m", "pip", *arguments)

    def versions(self):
        return {
            one["name"]: one["version"] for one in json.loads(self.pip("list", "--format=json"))
        }

    def solved(self, name):
        """As it is handed out, with the answers filled in."""
        notebook = lessons.read(self.handed_out / name)
        solution = {cell.id: cell.source for cell in lessons.read(lessons.SOLUTIONS / name).cells}
        for cell in notebook.cells:
            if "exercise" in cell.metadata.get("tags", []):
                cell.source = solution[cell.id]
        return notebook

    def execute(self, notebook, prefix=()):
        """In a new kernel, through Colab's versions of the client. An error fails the test."""
        path = self.content / "lesson.ipynb"
        nbformat.write(notebook, path)
        self.run(*prefix, "jupyter-execute", "--inplace", path)
        return [cell for cell in lessons.read(path).cells if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Runtime(tmp_path_factory.mktemp("colab"))


@pytest.fixture
def runtime(built):
    built.pip("uninstall", "--yes", "fused-course", "ninja")
    for wheel in built.content.glob("*.whl"):
        wheel.unlink()
    shutil.rmtree(built.spare_toolkit, ignore_errors=True)
    return built


def printed(cell, name="stdout"):
    return "".join(output.text for output in cell.outputs if output.get("name") == name)


def without_the_hosts_toolkit():
    """The course always looks in /usr/local/cuda, so it is hidden from these processes alone."""
    if not Path("/usr/local/cuda").exists():
        return ()
    hide = 'mount -t tmpfs none /usr/local/cuda/ && exec "$@"'
    return ("unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh")


def test_a_lesson_runs_beside_the_gpu_runtimes_packages_and_changes_none(runtime):
    before = runtime.versions()
    notebook = runtime.solved("02_warp_shuffles.ipynb")
    notebook.cells.append(nbformat.v4.new_code_cell(USE_EVERY_CONTROL))
    set_up, *cells = runtime.execute(notebook)

    assert "Choose fused_course-" in printed(set_up) and "The course is ready." in printed(set_up)
    after = runtime.versions()
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"fused-course", "ninja"}
    assert not [printed(cell, "stderr") for cell in cells if printed(cell, "stderr")]
    for call in ("\ncompare(", "\ncount(", "\nshow.step_through_shuffles("):
        showing = [cell for cell in cells if call in f"\n{cell.source}"]
        assert showing
        assert all(any(WIDGET in o.get("data", {}) for o in cell.outputs) for cell in showing), call

    notebook.cells = [notebook.cells[0], nbformat.v4.new_code_cell("!fused-course cache")]
    again, command = runtime.execute(notebook)  # as after Restart session
    assert printed(again).startswith("The course is ready.") and "holds" in printed(command)
    assert runtime.versions() == after


@pytest.mark.parametrize("pips_nvcc", ["mismatched", "missing"])
def test_a_runtime_without_a_working_nvcc_is_given_one(runtime, pips_nvcc):
    """It is missing from the runtime without a GPU, whose CPU build of PyTorch PyPI lacks."""
    if pips_nvcc == "missing":
        runtime.pip("uninstall", "--yes", *COMPILER)
    before = runtime.versions()
    runtime.execute(runtime.solved("00_first_kernel.ipynb"), without_the_hosts_toolkit())
    after = runtime.versions()
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"fused-course", "ninja"}
    assert (runtime.spare_toolkit / "lib/libcudart.so").is_file()
