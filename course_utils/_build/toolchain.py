"""Finding the compilers and ninja, also when Jupyter was started without them on PATH."""

import contextlib
import functools
import logging
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from .._errors import CourseError

# Where `pip install "cuda-toolkit[nvcc,cccl]"` puts it. PyTorch does not look there.
_PIPS_TOOLKIT = Path(sysconfig.get_path("platlib"), "nvidia", "cu13")


def find(program: str, remedy: str) -> str:
    # PyTorch looks on PATH alone, so PATH itself has to grow. What was there keeps precedence.
    folders = os.environ.get("PATH", "").split(os.pathsep)
    folders += [sysconfig.get_path("scripts"), *os.defpath.split(os.pathsep)]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    path = shutil.which(program)
    if path is None:
        raise CourseError(f"{program} was not found: {remedy}.")
    return path


def host_compiler() -> str:
    remedy = "install a C++ compiler (`apt install g++`, say), or point CXX at one"
    return find(os.environ.get("CXX") or "c++", remedy)


def addr2line() -> str:
    """The compiler's own, which in a conda environment is not on PATH."""
    command = [host_compiler(), "-print-prog-name=addr2line"]
    name = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return find(name, "install binutils")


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


def flags_for_pips_toolkit(folder: Path) -> list[str]:
    """PyTorch links with -lcudart, and pip's toolkit has that library only under a longer name."""
    if nvcc() != str(_PIPS_TOOLKIT / "bin" / "nvcc"):
        return []
    (folder / "libcudart.so").symlink_to(_PIPS_TOOLKIT / "lib" / "libcudart.so.13")
    return [f"-L{folder}"]


def nvcc_anywhere() -> str | None:
    """A CPU build of PyTorch looks for none."""
    return nvcc() or shutil.which("nvcc")


def nvcc_release() -> int | None:
    path = nvcc()
    release = re.search(r"release (\d+)", version_text(path)) if path else None
    return int(release[1]) if release else None


def nvcc_architectures() -> list[str]:
    """Such as "sm_90"."""
    command = [str(nvcc()), "--list-gpu-code"]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


@contextlib.contextmanager
def cpp_extension() -> Iterator[ModuleType]:
    """PyTorch's builder, without its warnings about a missing GPU or a compiler that isn't g++."""
    logger = logging.getLogger("torch.utils.cpp_extension")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        from torch.utils import cpp_extension as extension

        if not _nvcc_in(extension.CUDA_HOME) and _nvcc_in(_PIPS_TOOLKIT):
            extension.CUDA_HOME = str(_PIPS_TOOLKIT)
        yield extension
    finally:
        logger.disabled = was_disabled


def pytorch_includes() -> list[str]:
    with cpp_extension() as extension:
        folders = [*extension.include_paths(), sysconfig.get_path("include")]
    return [word for folder in folders for word in ("-isystem", folder)]


@functools.cache
def pytorch_load_inline() -> Callable[..., Any]:
    """The real one, also while a user's file is being shown the course's in its place."""
    with cpp_extension() as extension:
        return extension.load_inline  # type: ignore[no-any-return]


def rerun_ninja(folder: str) -> str:
    return subprocess.run(["ninja"], cwd=folder, capture_output=True, text=True).stdout
