"""A library may mention what the simulator lacks. Only a call of it is refused, by name."""

import re
import subprocess

from course_utils._build.job import Job
from course_utils._host import toolchain
from course_utils._host.errors import BuildError
from course_utils._host.torch_internals import demangle
from course_utils._simulator.library import SOURCES

_NVIDIAS_LIBRARY = re.compile(r"(?<!\S)-l((?:cu|nv|npp|nccl)\w+)")
# Those that our runtime has carry its version, after an @.
_LACKING = re.compile(
    r" U ((?:(?:__)?cu(?:[A-Z]|da[A-Z]|blas|dnn|rand|fft|sparse|solver)|nv(?:tx|rtc|ml)|nccl"
    r"|_ZNK?(?:2at|3c10)4cuda)\w+)$",
    re.MULTILINE,
)
_STUB = """
long stub_{number}() asm("{symbol}");
long stub_{number}() {{ sim_lacks("{name}"); return 0; }}
"""
_NAME = "course_stubs"


def prepare(job: Job, linker_flags: list[str]) -> None:
    """Leaves NVIDIA's libraries out of the link, and keeps a place in it for the stubs."""
    job.leave_out([_NAME, *_NVIDIAS_LIBRARY.findall(" ".join(linker_flags))])
    linker_flags.append(f"-l{_NAME}")


def link(job: Job) -> None:
    """Links again, with a stub for each function that is lacking."""
    command = [toolchain.binary_utility("nm"), "--dynamic", "--undefined-only", str(job.library)]
    symbols = _LACKING.findall(subprocess.check_output(command, text=True))
    if not symbols:
        return
    text = 'extern "C" void sim_lacks(const char* name);\n' + "".join(
        _STUB.format(number=number, symbol=symbol, name=_plain_name(symbol))
        for number, symbol in enumerate(symbols)
    )
    stubs = job.folder / "stubs.o"
    command = [toolchain.host_compiler(), "-fPIC", "-fvisibility=hidden", "-x", "c++", "-c", "-"]
    subprocess.run([*command, "-o", str(stubs)], input=text, text=True, check=True)
    job.link_to(_NAME, stubs)
    job.library.unlink()
    if (result := toolchain.run_ninja(job.folder)).returncode:
        raise BuildError(f"The simulator could not link this:\n{result.stdout[-2000:]}")
    job.dependencies.add(SOURCES / "api")  # a later version may have them


def _plain_name(symbol: str) -> str:
    """cuBLAS's headers turn cublasSgemm into cublasSgemm_v2."""
    return re.sub(r"_v\d$|\(.*", "", demangle(symbol) if symbol.startswith("_Z") else symbol)
