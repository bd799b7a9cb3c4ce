"""Building for a GPU."""

from dataclasses import dataclass

from course_utils._build import flags
from course_utils._build.job import Job
from course_utils._host import toolchain


@dataclass(frozen=True)
class GpuTarget:
    architecture: str

    def identity(self) -> object:
        nvcc = toolchain.nvcc()
        return nvcc, toolchain.version_text(nvcc), self.architecture

    def compile(self, job: Job) -> None:
        card = self.architecture
        arguments = job.arguments([f"-gencode=arch=compute_{card},code=sm_{card}"])
        if runtime := toolchain.pips_runtime():
            job.link_to("cudart", runtime)
            # A PyTorch for CUDA 12 has not loaded it.
            arguments["extra_ldflags"] += flags.quoted([f"-Wl,-rpath={runtime.parent}"])
        job.run(arguments)

    def load_runtime(self) -> None:
        """PyTorch has done so."""
