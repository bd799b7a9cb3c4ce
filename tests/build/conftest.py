"""One extension, with all that the tests of `load` and of torch.ops need: a build takes a minute."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from course_utils import _cli, load
from course_utils._run.operators import registry

SOURCES = ["main.cpp", "staged.cu", "typed.cu"]
TWICE = """
import torch
n = 100
class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x
def get_inputs(): return [torch.randn(n)]
def get_init_inputs(): return []
"""
MODEL_FILE = f"""
import torch
from torch.utils.cpp_extension import load
n = 100
extension = load("lesson", {SOURCES}, extra_include_paths=["include"])
{{}}
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return {{}}
"""


@pytest.fixture
def project(tmp_path):
    """As Windows saves it, in a folder whose name a shell would split."""
    folder = shutil.copytree(Path(__file__).with_name("files"), tmp_path / "my kernels")
    for path in folder.rglob("*.*"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    (folder / "twice.py").write_text(TWICE)
    return folder


@pytest.fixture
def load_project(project):
    sources = [project / name for name in SOURCES]
    before = registry.registered()
    yield lambda: load("lesson", sources, extra_include_paths=[project / "include"])
    for definition in reversed(registry.registered()):
        if definition not in before:
            registry.remove(definition)


@pytest.fixture
def check_file(project, monkeypatch, capsys):
    """Takes what forward returns. Gives the exit status, and the report."""

    def run(returned, *options, definitions="", timed=False):
        (path := project / "answer.py").write_text(MODEL_FILE.format(definitions, returned))
        arguments = [project / "twice.py", path, "--json", *options, *["--no-timing"] * (not timed)]
        monkeypatch.setattr(sys, "argv", ["fused-course", "check", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            _cli.main()
        return exit.value.code, json.loads(capsys.readouterr().out)

    return run
