"""What the compilers saw, from the files that they leave in a build's folder."""

import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import torch

from course_utils._host import toolchain
from course_utils._host.settings import HEADERS, PACKAGE

_FOR_HOST = "cuda.cpp4.ii"  # and the preprocessor's output for the device ends in cpp1.ii
_LINE_MARKER = re.compile(r'\n# \d+ "(.*)".*')
_ENTERING = re.compile(rb'\n# 1 "(.*)" 1( 3)?')  # 3 marks a system header
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((\w*)(?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")


def ptx_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.ptx"))


def preprocessed_cell(folder: Path) -> str | None:
    """The CUDA source and the .cu files that it includes, as the host's compiler gets them."""
    if not (folder / _FOR_HOST).exists():
        return None
    _, *pieces = _LINE_MARKER.split((folder / _FOR_HOST).read_text("utf-8", errors="replace"))
    files_and_texts = zip(pieces[::2], pieces[1::2], strict=True)
    own = "".join(text for file, text in files_and_texts if file == "cell" or file.endswith(".cu"))
    return _ATTRIBUTE.sub(_as_cuda_keyword, own)


def _as_cuda_keyword(attribute: re.Match[str]) -> str:
    return f"__{attribute[1]}__" if attribute[1] in ("global", "device") else ""


def headers_read(folder: Path, header_folders: list[Path]) -> set[Path]:
    """The user's and the course's, and none that belongs to the system, CUDA or PyTorch."""
    opened = dict(_opened_by_nvcc(folder)) | dict.fromkeys(_opened_for_cpp(folder), False)
    toolkit = [Path(name).parent for name in opened if name.endswith("/cuda_runtime.h")]
    others = [*toolkit, Path(torch.__file__).parent, Path(sysconfig.get_path("include")), PACKAGE]
    not_own = _prefixes([*others, *(other.resolve() for other in others), folder])
    searched = _prefixes([searched.absolute() for searched in header_folders])
    return {
        Path(name).resolve()
        for name, is_system in opened.items()
        if not is_system or name.startswith(searched)
        if not name.startswith(not_own) or name.startswith(_prefixes([HEADERS]))
    }


def _prefixes(folders: list[Path]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)


def _opened_by_nvcc(folder: Path) -> Iterator[tuple[str, bool]]:
    """PyTorch asks nvcc for a depfile only in its CUDA builds. The line markers say the same."""
    for output in folder.glob("*.cpp[14].ii"):
        for escaped, is_system in set(_ENTERING.findall(output.read_bytes())):
            if not escaped.startswith(b"<"):  # such as <command-line>
                name = os.fsdecode(re.sub(rb"\\(.)", rb"\1", escaped))
                yield os.path.join(folder, name), bool(is_system)


def _opened_for_cpp(folder: Path) -> list[str]:
    objects = [path.name for path in folder.glob("*.o") if path.with_suffix(".cpp").exists()]
    listing = toolchain.run_ninja(folder, "-t", "deps", *objects).stdout
    return [os.path.join(folder, name) for name in re.findall(r"^    (.+)", listing, re.MULTILINE)]
