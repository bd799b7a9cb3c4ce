"""hub/, started for real. The cases are in on_a_throwaway_host.py, since they make accounts."""

import os
import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from tools import ROOT, throwaway_host

PROXY = "configurable-http-proxy"


def test_a_small_class_on_a_real_hub_leaves_no_account():
    if obstacle := throwaway_host.obstacle():
        pytest.skip(obstacle)
    if not (os.environ.get("CI") or Path(sys.executable).with_name(PROXY).exists()):
        pytest.skip(f"needs the proxy: npm install -g --prefix {sys.prefix} {PROXY}")
    before = pwd.getpwall()
    cases = ["-q", "-p", "no:cacheprovider", "--noconftest", "tests/on_a_throwaway_host.py"]
    assert throwaway_host.run([sys.executable, "-m", "pytest", *cases], seconds=900) == 0
    assert pwd.getpwall() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--lesson=99"], "no lesson 99"), (["--learners=0"], "at least 1")],
)
def test_a_rehearsal_explains_bad_options(arguments, words):
    command = [sys.executable, "-m", "tools.rehearse", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 2 and words in result.stderr
