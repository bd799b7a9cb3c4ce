"""The command line, and the package as a wheel."""

import subprocess
import sys
import zipfile

import pytest

from course_utils import _cli
from tools import lessons


@pytest.fixture
def command(monkeypatch):
    launched = []
    monkeypatch.setattr(_cli.os, "execv", lambda _, arguments: launched.extend(arguments))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fused-course", *map(str, arguments)])
        _cli.main()
        return launched

    return run


def test_lab_adds_what_is_missing_and_overwrites_nothing(command, tmp_path):
    folder = tmp_path / "my course"
    launched = command("lab", folder, "--port=8999")
    assert {"jupyterlab", f"--ServerApp.root_dir={folder}", "--port=8999"} <= set(launched)
    mine, lost, *_ = sorted(folder.glob("*.ipynb"))
    mine.write_text("my work")
    lost.unlink()
    command("lab", folder)
    assert mine.read_text() == "my work"
    assert lost.read_bytes() == (lessons.NOTEBOOKS / lost.name).read_bytes()
    assert (folder / "figures/tree.svg").is_file()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["lab", __file__], "the lessons need a folder"),
        (["bench", "nonsense"], "No lesson has steps for 'nonsense'"),
        pytest.param(["bench"], "needs a GPU", marks=pytest.mark.simulator),
        pytest.param(["bench", "--output", __file__], "no file of recorded", marks=pytest.mark.gpu),
    ],
)
def test_a_bad_command_gets_one_line_and_exit_2(command, capsys, arguments, words):
    with pytest.raises(SystemExit, match="2"):
        command(*arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_the_wheel_works_away_from_the_checkout(python, tmp_path):
    pytest.importorskip("hatchling")
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=lessons.ROOT, check=True, capture_output=True)
    site = tmp_path / "site packages"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if "fused_course-" not in path.name] == [
        "course_utils"
    ]

    script = """
import pathlib, course_utils
from course_utils._course import steps, workspace
from course_utils._time import recorded
print(course_utils.__file__, list(recorded.read()))
print([path.name for path in workspace.add_missing_lessons(pathlib.Path("mine"))])
course_utils.check(course_utils.problem("groupnorm_silu"), steps.steps_by_problem()["groupnorm_silu"][0].load())
"""
    output = python(script, PYTHONPATH=str(site)).communicate()[0]
    for words in (
        str(site),
        "'groupnorm_silu'",
        "04_read_it_once.ipynb",
        "tree.svg",
        "✓ naive is right",
    ):
        assert words in output
