"""Tells a user's compile error from one that comes of a library that is absent here."""

import re
from pathlib import Path

from course_utils._build import diagnostics
from course_utils._build.sources import Source
from course_utils._host import toolchain

SIMULATOR_LACKS_IT = (
    "If that is valid CUDA, the simulator lacks it, and it could not be judged without a GPU."
)
# For each stand-in in absent_libraries/: NVIDIA's header, and how the library's names begin.
_STAND_INS = {
    "cublas_v2.h": "cublas[A-Z]|CUBLAS",
    "cudnn.h": "cudnn[A-Z]|CUDNN_",
    "curand.h": "curand|CURAND_",
    "nvtx3/nvToolsExt.h": "nvtx|NVTX_",
}
_ABSENT_HEADER = re.compile(
    r"(?:cu(?:blas|dnn|rand|fft|sparse|solver|tensor|tlass|te/|pti)|nv(?:tx|Tools|rtc|ml)|nccl|npp"
    r"|(?:ATen|c10)/cud(?:a|nn)/)\S*: No such file"
)
_UNKNOWN_NAME = re.compile(r"undefined|declared|member|name a type|namespace|incomplete")
_OF_PYTORCHS_CUDA = r"\b(?:at|c10|torch)::cuda\b|\b(?:AT|C10|TORCH)_CUDA|\bCUDA[A-Z][a-z]"
_IN_PYTORCHS_CUDA = re.compile(r"^\S*/(?:ATen|c10)/cud(?:a|nn)/\S+: (?:fatal )?error", re.MULTILINE)


def explain(output: str, sources: list[Source]) -> str:
    report = diagnostics.explain(output, sources)
    # Only the first error counts, since the others may follow from it.
    place, error = next(iter(diagnostics.errors_in(output, sources).items()), ("", ""))
    is_gap = (
        _ABSENT_HEADER.match(error)
        or _IN_PYTORCHS_CUDA.search(output)
        or "requires separate compilation" in error  # a kernel that launches a kernel
        or (_UNKNOWN_NAME.search(error) and _is_of_a_stand_in(place, error))
    )
    return f"{report}\n\n{SIMULATOR_LACKS_IT}" if is_gap else report


def _is_of_a_stand_in(place: str, error: str) -> bool:
    # This one error does not say which name it is about.
    words = place if "class or namespace name" in error else error
    include = Path(toolchain.require_nvcc()).parents[1] / "include"
    absent = [names for header, names in _STAND_INS.items() if not (include / header).exists()]
    return any(re.search(names, words) for names in (*absent, _OF_PYTORCHS_CUDA))
