"""Building for the simulator: as for an H100, but with the PTX kept, and our runtime linked."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from course_utils._build import flags
from course_utils._build.cpp_text import code_only
from course_utils._build.job import Job
from course_utils._host import toolchain
from course_utils._host.digest import folder_digest
from course_utils._host.errors import BuildError
from course_utils._simulator import runtime, stubs
from course_utils._simulator.gaps import SIMULATOR_LACKS_IT, explain
from course_utils._simulator.library import runtime_library

_HERE = Path(__file__).parent
_PYTORCH_STAND_INS = _HERE / "include"
_LIBRARY_STAND_INS = _HERE / "absent_libraries"
_NVCC_FLAGS = [
    # The cubin is never run. ptxas makes it, and so refuses what does not fit the card.
    "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]",
    "--no-compress",
    "-DCOURSE_MULTIPROCESSORS=card_attribute(cudaDeviceAttr(255))",  # see runtime/api/device.cpp
    "-DCCCL_DISABLE_NVTX",  # or CUB would take our stand-in for NVTX's real header
]


@dataclass(frozen=True)
class SimulatorTarget:
    def identity(self) -> object:
        """Not the runtime's contents: a library names it only by its soname."""
        nvcc = toolchain.version_text(toolchain.require_nvcc())
        stand_ins = folder_digest(_PYTORCH_STAND_INS), folder_digest(_LIBRARY_STAND_INS)
        return nvcc, stand_ins, Path(__file__).read_bytes(), Path(stubs.__file__).read_bytes()

    def compile(self, job: Job) -> None:
        job.link_to("cudart", runtime_library())
        job.leave_out(["c10_cuda", "torch_cuda"])
        arguments = job.arguments(_NVCC_FLAGS)
        if job.recipe.cuda and job.launchers is None:
            _adapt_extension(job, arguments)
        for key in ("extra_cflags", "extra_cuda_cflags"):  # searched after the toolkit's own
            arguments.setdefault(key, []).extend(
                flags.quoted(["-isystem", str(_LIBRARY_STAND_INS)])
            )
        stubs.prepare(job, arguments["extra_ldflags"])
        job.run(arguments, explain)
        stubs.link(job)

    def load_runtime(self) -> None:
        runtime.runtime()


def _adapt_extension(job: Job, arguments: dict[str, Any]) -> None:
    for source in job.sources:
        if way := re.search(r"\b(STABLE_TORCH_LIBRARY|RegisterOperators)", code_only(source.text)):
            raise BuildError(f"These kernels are registered with {way[0]}. {SIMULATOR_LACKS_IT}")
    has_operators = any("TORCH_LIBRARY" in source.text for source in job.sources)
    if not (arguments["is_python_module"] or has_operators):  # so Python would call it by ctypes
        raise BuildError(f"This is no Python module, and has no torch.ops. {SIMULATOR_LACKS_IT}")
    arguments["extra_include_paths"].insert(0, str(_PYTORCH_STAND_INS))
    arguments["cpp_sources"].append("#include <simulator/device_guard.h>")
