"""Calls PyTorch's builder. With `load`, each of the user's files is a translation unit."""

from pathlib import Path
from typing import Any
from unittest import mock

from course_utils._host import toolchain

_ONLY_INLINE = ("functions", "no_implicit_headers", "with_pytorch_error_handling")


def is_cuda(path: Path | None) -> bool:
    """As PyTorch chooses the compiler."""
    return path is not None and path.suffix in (".cu", ".cuh")


def compile_all(arguments: dict[str, Any], files: list[Path], verbose: bool) -> None:
    """`arguments` are load_inline's."""
    with (
        toolchain.cpp_extension() as extension,
        # PyTorch's folder is not ours to change, and may be read-only.
        mock.patch.object(extension, "remove_extension_h_precompiler_headers"),
    ):
        if files:
            toolchain.pytorch_load()(**_for_load(arguments, files), verbose=verbose)
        else:
            toolchain.pytorch_load_inline()(**arguments, verbose=verbose)


def _for_load(arguments: dict[str, Any], files: list[Path]) -> dict[str, Any]:
    """The inline sources are the course's own additions, and keep their usual names."""
    arguments = {key: value for key, value in arguments.items() if key not in _ONLY_INLINE}
    texts = {"main.cpp": "\n".join(arguments.pop("cpp_sources"))}
    if "cuda_sources" in arguments:
        texts["cuda.cu"] = "\n".join(arguments.pop("cuda_sources"))
    # Under names of our own: a file may be called main.cpp, and ninja's file cannot quote a path.
    for number, path in enumerate(files):
        texts[f"unit{number}.{'cu' if is_cuda(path) else 'cpp'}"] = f'#include "{path}"\n'
    folder = Path(arguments["build_directory"])
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    return {**arguments, "sources": [str(folder / name) for name in texts]}
