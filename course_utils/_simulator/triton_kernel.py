"""A kernel that Triton has compiled, loaded from its PTX and launched."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from course_utils._build.builder import Build
from course_utils._build.sources import Recipe, Source
from course_utils._host.errors import KernelError, Reason
from course_utils._simulator import interrupts
from course_utils._simulator.compilation import SimulatorTarget
from course_utils._simulator.faults import take_fault
from course_utils._simulator.observation import after_call
from course_utils._simulator.runtime import runtime
from course_utils._simulator.triton_advice import TritonBuild


@dataclass(frozen=True)
class Compiled:
    name: str
    ptx: str
    cubin: bytes
    sources: dict[str, Source]  # by the names that the PTX gives them
    parameters: Sequence[str]
    threads: int
    shared_bytes: int
    cluster_blocks: int
    is_cooperative: bool


class TritonKernel:
    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        name, sources = compiled.name, {"cell": Source("cell", ""), **compiled.sources}
        self._build: Build = TritonBuild(
            Recipe(name), Path(), sources, (), SimulatorTarget(), {}, compiled.ptx
        )
        self._declarations = "\n".join(
            [f"triton {name} .", f"kernel {name} {' '.join(compiled.parameters)}"]
        ).encode()
        ptx = re.sub(r"\bglobal_smem\b", "shared_memory", compiled.ptx)  # a name that counts show
        registers, most_threads = ctypes.c_uint(), ctypes.c_uint()
        runtime().sim_declare(self._declarations)
        runtime().sim_load_kernel.restype = ctypes.c_void_p
        self._handle = runtime().sim_load_kernel(
            *(name.encode(), ptx.encode(), compiled.cubin),
            *(ctypes.c_size_t(len(compiled.cubin)), compiled.shared_bytes),
            *(ctypes.byref(registers), ctypes.byref(most_threads)),
        )
        if fault := take_fault(self._build):
            raise fault
        self.registers, self.most_threads = registers.value, most_threads.value

    def launch(self, grid: Sequence[int], words: Sequence[int]) -> None:
        """Raises its fault. The memory that the words point to must be on the device."""
        compiled, interrupts.last_called = self.compiled, self._build
        runtime().sim_declare(self._declarations)
        runtime().sim_launch_kernel.restype = ctypes.c_char_p
        refusal = runtime().sim_launch_kernel(
            ctypes.c_void_p(self._handle),
            (ctypes.c_uint * 3)(*grid),
            *(compiled.threads, compiled.cluster_blocks, ctypes.c_size_t(compiled.shared_bytes)),
            ctypes.c_bool(compiled.is_cooperative),
            *((ctypes.c_uint64 * len(words))(*words), ctypes.c_size_t(len(words))),
        )
        after_call(self._build)
        if refusal:
            raise launch_failure(compiled.name, refusal.decode())


def launch_failure(name: str, message: str) -> KernelError:
    """In the words that a GPU's refusal gets too."""
    advice = (
        "All its programs must fit on the card at once."
        if "cooperative" in message
        else "A grid has fewer than 2³¹ programs along axis 0, and at most 65,535 along the others."
    )
    return KernelError(f"The launch of {name} failed ({message}). {advice}", Reason.LAUNCH)
