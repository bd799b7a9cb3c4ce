"""Each kernel's registers and spills, from ptxas and the build's PTX. That takes no GPU."""

import re
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from course_utils._build import flags
from course_utils._build.builder import Build
from course_utils._host import toolchain
from course_utils._host.backend import backend
from course_utils._host.torch_internals import demangle
from course_utils._measure.profiling.nsight import short_name
from course_utils._measure.profiling.once import Unavailable

_SIMULATED_CARD = "90a"
_MOST_KERNELS = 8
_KERNEL = re.compile(
    r"entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*?"
    r"Used (\d+) registers([^\n]*)",
    re.DOTALL,
)


def resources(builds: Sequence[Build], launched: Collection[str]) -> list[str]:
    """If it is known which kernels were `launched`, the builds' others are left out."""
    with ThreadPoolExecutor() as pool:
        units = [pool.submit(_kernels_of, b, ptx) for b in builds for ptx in b.ptx_files()]
    found = sorted({kernel for unit in units for kernel in unit.result()})
    names = {name for name, _ in found}
    wanted = {match for name in launched for match in candidates(name, names)}
    kernels = [f"    {name}: {use}" for name, use in found if name in wanted or not launched]
    rest = [f"    ... and {len(kernels) - _MOST_KERNELS} more"] * (len(kernels) > _MOST_KERNELS)
    return [f"ptxas, for sm_{_card()}:", *kernels[:_MOST_KERNELS], *rest] if kernels else []


def candidates(launched: str, names: Collection[str]) -> list[str]:
    """The kernel that Nsight Compute calls `launched`, or failing that all of its template's."""
    kin = [name for name in names if name.partition("<")[0] == launched.partition("<")[0]]
    return [name for name in kin if _in_digits(name) == _in_digits(launched)] or kin


def _in_digits(name: str) -> str:
    """Nsight Compute writes a template's booleans as 0 and 1."""
    return re.sub(r"\b(true|false)\b", lambda word: str(int(word[0] == "true")), name)


def _card() -> str:
    return backend().architecture or _SIMULATED_CARD


def _kernels_of(built: Build, ptx: Path) -> list[tuple[str, str]]:
    command = [toolchain.require_nvcc(), "-Xptxas=-v", f"-arch=sm_{_card()}", "-cubin"]
    command += [*flags.for_compiler(built.recipe.cuda_cflags), str(ptx)]
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        errors = [line for line in result.stderr.splitlines() if re.search("error|fatal", line)]
        raise Unavailable(f"Registers were not counted: nvcc says {(errors or ['nothing'])[0]}")
    return [_describe(*found) for found in _KERNEL.findall(result.stderr)]


def _describe(symbol: str, stack: str, spilled: str, registers: str, rest: str) -> tuple[str, str]:
    shared = re.search(r"(\d+) bytes smem", rest)
    parts = [f"{registers} registers", f"{spilled} bytes spilled" if int(spilled) else "no spills"]
    parts += [f"{stack} bytes of local memory"] * (int(stack) > 0)
    parts += [f"{shared[1]} bytes of shared memory"] if shared else []
    return short_name(demangle(symbol)), ", ".join(parts)
