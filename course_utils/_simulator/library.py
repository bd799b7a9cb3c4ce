"""Builds the simulator's library from runtime/, once for each version of it and each processor."""

import functools
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from course_utils._build.cache import cached_library
from course_utils._host import toolchain
from course_utils._host.digest import digest, folder_digest
from course_utils._host.errors import BuildError
from course_utils._host.settings import cache_directory

SOURCES = Path(__file__).with_name("runtime")
NAME = "libcourse_simulator.so"
_FLAGS = [
    *("-std=c++20", "-O2", "-march=native", "-fPIC", "-fvisibility=hidden", "-fopenmp-simd"),
    # Registers are read as any type, integers wrap, and a product is rounded before it is added.
    *("-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-fno-math-errno"),
    *("-fno-trapping-math", "-ftree-vectorize"),
]


def runtime_library() -> Path:
    return cached_library(cache_directory() / "simulator", _key(), _build)


@functools.cache
def _key() -> str:
    # The macros name the compiler and the processor's features: hosts may share one cache.
    macros = _compile("-dM", "-E", "-x", "c++", os.devnull)
    nvcc = toolchain.version_text(toolchain.require_nvcc())
    sources = folder_digest(SOURCES), Path(__file__).read_bytes()
    return digest(sources, sorted(macros.splitlines()), nvcc)


def _compile(*words: str, folder: Path | None = None) -> str:
    toolchain.extend_path()
    command = [toolchain.host_compiler(), *_FLAGS, *words]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise BuildError(f"The simulator itself did not compile:\n{result.stderr[:6000]}")
    return result.stdout


def _cuda_includes() -> list[str]:
    """Where nvcc itself looks: it may be a link, or a script, far from its toolkit."""
    command = [toolchain.require_nvcc(), "--dryrun", "-E", "-x", "cu", os.devnull]
    plan = subprocess.run(command, capture_output=True, text=True).stderr
    return shlex.split(" ".join(re.findall(r"^#\$ INCLUDES=(.*)", plan, re.MULTILINE)))


def _build(folder: Path) -> None:
    """Each folder is one translation unit, which spares most of the time that headers take."""

    cuda_includes = _cuda_includes()

    def compile_unit(unit: Path) -> str:
        includes = [f'#include "{path}"\n' for path in sorted(unit.glob("*.cpp"))]
        (folder / f"{unit.name}.cpp").write_text("".join(includes), encoding="utf-8")
        _compile(f"-I{SOURCES}", *cuda_includes, "-c", f"{unit.name}.cpp", folder=folder)
        return f"{unit.name}.o"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_unit, sorted(filter(Path.is_dir, SOURCES.iterdir()))))
    # Its symbols have a version, so that a cell never binds to NVIDIA's runtime, nor it to ours.
    naming = f"-Wl,-soname,{NAME},--default-symver,-Bsymbolic"
    _compile("-shared", naming, *objects, "-o", NAME, folder=folder)
    for name in objects:
        (folder / name).unlink()
