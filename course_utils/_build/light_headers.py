"""Most of a build's time goes on headers that the source does not need. These stand before them.

They only take declarations away. So a source that needs more fails, and is built again with all.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import torch

from course_utils._build.cpp_text import code_only
from course_utils._build.sources import Source

_SPECIAL_FUNCTIONS = "bits/specfun.h"  # of <cmath>, which nvcc gives every source
_AUTOGRAD = ("torch/csrc/autograd/generated/variable_factories.h", "torch/csrc/autograd/variable.h")
# These bring all of TorchScript's types, for a third of the time that is left.
_GUARDS_AND_LISTS = (
    "ATen/Context.h",
    "ATen/DeviceGuard.h",
    "ATen/TensorUtils.h",
    "ATen/core/IListRef_inl.h",
    "ATen/core/List_inl.h",
)
_NEEDS_GUARDS_OR_LISTS = re.compile(
    r"\b(device_of|\w*DeviceGuard|globalContext|torch::cuda|indexing)\b|(::cat|\.index\w*)\s*\("
)
_TENSORS = (
    "ATen/core/Tensor.h",
    "ATen/core/grad_mode.h",
    "ATen/Dispatch.h",
    "ATen/TensorOperators.h",
)
_STANDARD = ("cfloat", "climits", "iostream", "numeric")  # people get these from PyTorch unawares
# Without the factories, torch::zeros means at::zeros. That differs only for these.
_NEEDS_FACTORIES = re.compile(r"requires_grad|\btensor\s*\(")
_FOR_HOST_COMPILER = ("cpp_sources", ".cpp", ".cc", ".cxx")
_OPERATORS = Path(torch.__file__).with_name("include") / "ATen" / "ops"


def write(folder: Path, sources: list[Source], uses_pytorch: bool) -> None:
    texts = dict(_for_pytorch(sources)) if uses_pytorch else {_SPECIAL_FUNCTIONS: ""}
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _for_pytorch(sources: list[Source]) -> Iterator[tuple[str, str]]:
    code = {source.name: code_only(source.text) for source in sources}
    if any(map(_NEEDS_FACTORIES.search, code.values())):
        return
    yield from ((name, "") for name in _AUTOGRAD)
    registers_operators = any("TORCH_LIBRARY" in text for text in code.values())
    if not registers_operators:
        yield "torch/library.h", ""
    wanted = [*_STANDARD, *_TENSORS]
    if registers_operators or any(map(_NEEDS_GUARDS_OR_LISTS.search, code.values())):
        wanted += ["ATen/Context.h", "ATen/DeviceGuard.h", "ATen/TensorIndexing.h", "torch/cuda.h"]
    else:
        yield from ((name, "") for name in _GUARDS_AND_LISTS)
    wanted += sorted({header for text in code.values() for header in _operators_in(text)})
    yield "ATen/ATen.h", f"#define AT_PER_OPERATOR_HEADERS\n{_including(*wanted)}"
    yield "torch/all.h", _including("torch/types.h", "torch/version.h")
    pybind = _including("torch/csrc/Exceptions.h")
    for_nvcc = [text for name, text in code.items() if not name.endswith(_FOR_HOST_COMPILER)]
    nvcc_needs_it = any(re.search(r"\b(py::|pybind11|PYBIND11)", text) for text in for_nvcc)
    yield "torch/python.h", pybind if nvcc_needs_it else f"#ifndef __CUDACC__\n{pybind}#endif\n"


def _operators_in(code: str) -> Iterator[str]:
    """Any function that is not called as a method may be PyTorch's."""
    for name in set(re.findall(r"(?<![\w.])(?<!->)(\w+)\s*\(", code)):
        stem = re.sub(r"_(outf?|symint)?$", "", name)
        if (_OPERATORS / f"{stem}.h").exists():
            yield f"ATen/ops/{stem}.h"


def _including(*headers: str) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)
