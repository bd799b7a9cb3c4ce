"""Finding the compilers and ninja, also when Jupyter was started without them on PATH."""

import contextlib
import functools
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from course_utils._host.errors import CourseError

# Unless nvvm and crt are named, pip takes their newest versions, which this nvcc may not match.
PIP_REQUIREMENT = "cuda-toolkit[nvcc,nvvm,crt,cccl,cudart]"
_OLDEST_NVCC = (12, 0)  # which brought C++20 and sm_90a
# Where pip puts that, which may be in the user's own site-packages. PyTorch does not look there.
_PIPS_TOOLKIT = next(
    (nvvm.parent for path in sys.path for nvvm in Path(path, "nvidia").glob("cu*/nvvm")), None
)


def _search_path() -> str:
    """PATH, and then where pip and the system keep their programs."""
    folders = [*os.get_exec_path(), sysconfig.get_path("scripts"), *os.defpath.split(os.pathsep)]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def extend_path() -> None:
    """Before a compilation: PyTorch looks for ninja on PATH alone, and g++ for its assembler."""
    os.environ["PATH"] = _search_path()


def find(program: str, remedy: str) -> str:
    path = shutil.which(program, path=_search_path())
    if path is None:
        raise CourseError(f"{program} was not found: {remedy}.")
    return path


def host_compiler() -> str:
    remedy = "install a C++ compiler (`apt install g++`, say), or point CXX at one"
    return find(os.environ.get("CXX") or "c++", remedy)


def addr2line() -> str:
    return binary_utility("addr2line")


def binary_utility(name: str) -> str:
    """The compiler's own, which in a conda environment is not on PATH."""
    command = [host_compiler(), f"-print-prog-name={name}"]
    path = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return find(path, "install binutils")


def require_ninja() -> str:
    return find("ninja", "install it with `pip install ninja`")


@functools.cache
def version_text(compiler: str) -> str:
    return subprocess.run([compiler, "--version"], capture_output=True, text=True).stdout


def nvcc() -> str | None:
    """The nvcc that PyTorch will call."""
    with cpp_extension() as extension:
        return _nvcc_in(extension.CUDA_HOME)


def _nvcc_in(home: str | Path | None) -> str | None:
    return shutil.which(os.path.join(home, "bin", "nvcc")) if home else None


def _some_toolkit() -> str | None:
    """For a CPU build of PyTorch, which looks for none, and a CUDA build that has found none."""
    on_path = shutil.which("nvcc")
    homes = os.environ.get("CUDA_HOME"), _PIPS_TOOLKIT, on_path and Path(on_path).parents[1]
    return next((str(home) for home in (*homes, "/usr/local/cuda") if _nvcc_in(home)), None)


def require_nvcc() -> str:
    """One that compiles for the simulator's card."""
    if nvcc_version() < _OLDEST_NVCC:
        switch_to_pips_toolkit()
    if nvcc_version() < _OLDEST_NVCC:
        problem = "is too old" if nvcc() else "was not found"
        raise CourseError(f"nvcc {problem}: {how_to_get_nvcc()}.")
    return str(nvcc())


def how_to_get_nvcc() -> str:
    if torch.version.cuda is None or torch.version.cuda.startswith("13."):  # pip has none for 12
        return f'run `{shlex.quote(sys.executable)} -m pip install "{PIP_REQUIREMENT}"`'
    return f"install CUDA toolkit {torch.version.cuda} and point CUDA_HOME at it"


def switch_to_pips_toolkit() -> bool:
    """For the rest of this process. False if there is none, or it is in use already."""
    if _nvcc_in(_PIPS_TOOLKIT) in (None, nvcc()):
        return False
    with cpp_extension() as extension:
        extension.CUDA_HOME = str(_PIPS_TOOLKIT)  # type: ignore[attr-defined]
    return True


def pips_runtime() -> Path | None:
    """If pip's toolkit is in use: it has libcudart only under a name that -lcudart misses."""
    if _PIPS_TOOLKIT is None or nvcc() != _nvcc_in(_PIPS_TOOLKIT):
        return None
    return next(_PIPS_TOOLKIT.glob("lib/libcudart.so.*"), None)


def nvcc_version() -> tuple[int, ...]:
    """Such as (12, 8). Empty if there is no nvcc."""
    path = nvcc()
    release = re.search(r"release (\d+)\.(\d+)", version_text(path)) if path else None
    return tuple(map(int, release.groups())) if release else ()


def nvcc_release() -> int | None:
    return next(iter(nvcc_version()), None)


def nvcc_architectures() -> list[str]:
    """Such as "sm_90"."""
    command = [str(nvcc()), "--list-gpu-code"]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def nvcc_error(architecture: str) -> str | None:
    """The first thing that nvcc says against an empty kernel, if it cannot compile one."""
    command = [str(nvcc()), f"-arch={architecture}", "-cubin", "empty.cu"]
    if compiler := os.environ.get("CC"):  # as PyTorch does
        command += ["-ccbin", compiler]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.cu").write_text("__global__ void empty() {}\n")
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace"
        )
    if result.returncode == 0:
        return None
    error = re.search(r"(?:error|fatal) *: (?:#error -- )?([^!\n]+)", result.stderr)
    return error[1] if error else result.stderr.strip().partition("\n")[0]


@contextlib.contextmanager
def cpp_extension() -> Iterator[ModuleType]:
    """PyTorch's builder, without its warnings about a missing GPU or a compiler that isn't g++."""
    logger = logging.getLogger("torch.utils.cpp_extension")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        from torch.utils import cpp_extension as extension

        if not _nvcc_in(extension.CUDA_HOME):
            extension.CUDA_HOME = _some_toolkit()
        yield extension
    finally:
        logger.disabled = was_disabled


@functools.cache
def pytorch_load_inline() -> Callable[..., Any]:
    """The real one, also while a user's file is being shown the course's in its place."""
    with cpp_extension() as extension:
        return extension.load_inline  # type: ignore[no-any-return]


@functools.cache
def pytorch_load() -> Callable[..., Any]:
    """The real one, likewise."""
    with cpp_extension() as extension:
        return extension.load  # type: ignore[no-any-return]


def run_ninja(folder: Path, *words: str) -> "subprocess.CompletedProcess[str]":
    command = [require_ninja(), *words]
    return subprocess.run(command, cwd=folder, capture_output=True, errors="surrogateescape")
