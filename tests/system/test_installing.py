"""The command line, and the ways to install the package."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pytest

from course_utils import _cli
from course_utils._course.manual import copy_manual
from tools import ROOT, lessons


@pytest.fixture
def command(monkeypatch):
    launched = []
    monkeypatch.setenv("PATH", os.environ["PATH"])  # which lab extends
    monkeypatch.setattr(os, "execv", lambda _, arguments: launched.extend(arguments))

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
    assert "--LabApp.default_url=/lab/tree/start.ipynb" in launched
    assert (folder / "start.ipynb").is_file()


def test_a_learner_resets_a_lesson_and_reads_its_solution(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert command("lab", "--copy-only") == []
    command("reset", "3")
    command("solution", "03_welford.ipynb")
    for name in ("backups/03_welford.1.ipynb", "solutions/03_welford.ipynb"):
        assert (tmp_path / "my-lessons" / name).is_file()
    assert "my-lessons/backups/03_welford.1.ipynb" in capsys.readouterr().out


def test_the_cache_is_measured_and_cleared(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FUSED_COURSE_CACHE", str(tmp_path))
    (build := tmp_path / "builds" / ("0" * 20)).mkdir(parents=True)
    (build / "cell.so").write_bytes(bytes(3_000_000))
    command("cache")
    command("cache", "--clear")
    before, after = capsys.readouterr().out.splitlines()
    assert "holds 3 MB" in before and "holds 0 MB" in after


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["lab", __file__], "the lessons need a folder"),
        (["reset", "99"], "no lesson '99'"),
        (["doctor", "--build", "one"], "no lesson 'one'"),
        (["solution", "3", "nowhere"], "nowhere holds no lessons"),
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


@pytest.mark.parametrize("limit", ["--seconds=0", "--memory=nan", "--memory=lots"])
def test_a_limit_on_grading_is_a_positive_number(command, capsys, limit):
    with pytest.raises(SystemExit, match="2"):
        command("grade", ".", limit)
    assert "is not a number above zero" in capsys.readouterr().err


@pytest.mark.parametrize(("driver", "takes_cpu_build"), [("", True), ("yes", False)])
def test_make_installs_the_pytorch_that_suits_the_host(driver, takes_cpu_build):
    plan = run("make", "-nB", "lab", f"HAS_DRIVER={driver}", cwd=ROOT)
    assert ("+cpu" in plan) == takes_cpu_build


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "my-lessons", "my_softmax", "shared")
    shutil.copytree(ROOT, folder, ignore=unwanted)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The course"]):
        run(*git, *arguments, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_course_works_away_from_the_checkout(source, tmp_path, monkeypatch):
    pytest.importorskip("hatchling")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    home = tmp_path / "an environment"
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    # It borrows the dependencies. Their .pth files, which lead to the checkout, are not read.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    pip = [home / "bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    run(*pip, "--no-deps", "--ignore-installed", source(tmp_path / "source"), cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")
    assert [path.name for path in packages.glob("*/") if "fused_course-" not in path.name] == [
        "course_utils"
    ]
    assert (packages / "course_utils/_measure/recorded/silu.json").is_file()
    assert (home / "etc/jupyter/jupyter_server_config.d/fused-course.json").is_file()
    assert (home / "etc/ipython/ipython_config.json").is_file()

    metadata = next(packages.glob("fused_course-*/METADATA")).read_text()
    assert "Requires-Dist: cuda-toolkit[" in metadata

    course = home / "bin/fused-course"
    run(course, "lab", "mine", "--copy-only", cwd=tmp_path)
    run(course, "solution", "1", "mine", cwd=tmp_path)
    for name in ("start.ipynb", "04_read_it_once.ipynb", "figures/tree.svg", "manual/README.md"):
        assert (tmp_path / "mine" / name).is_file()
    copy_manual(tmp_path)
    whole, shipped = ((place / "manual/.copied.json") for place in (tmp_path, tmp_path / "mine"))
    assert shipped.read_text() == whole.read_text()
    assert "BEGIN SOLUTION" in (tmp_path / "mine/solutions/01_naive_groupnorm.ipynb").read_text()
    shutil.copy(ROOT / "tests/check/files/groupnorm.py", tmp_path / "model.py")
    assert "✓" in run(course, "check", "groupnorm_silu", "model.py", "--no-timing", cwd=tmp_path)
