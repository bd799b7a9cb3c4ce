"""load: PyTorch's own, with all that the course's load_inline adds."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from course_utils._build.sources import Recipe, gather, read_header
from course_utils._build.units import is_cuda
from course_utils._host.errors import BuildError, without_our_frames
from course_utils._run.inline import NO_SYCL, load_recipe, strings

AnyPath = str | os.PathLike[str]

# That of a file that is being checked, which may expect to be run from there.
script_folder: ContextVar[Path | None] = ContextVar("script_folder", default=None)
# The text that each file that is being checked has loaded, by its `written_in`.
loaded_by: defaultdict[object, set[str]] = defaultdict(set)


@without_our_frames
def load(
    name: str,
    sources: AnyPath | Iterable[AnyPath],
    extra_cflags: Iterable[str] | None = None,
    extra_cuda_cflags: Iterable[str] | None = None,
    extra_sycl_cflags: Iterable[str] | None = None,
    extra_ldflags: Iterable[str] | None = None,
    extra_include_paths: Iterable[str] | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> Any:
    """Builds a PyTorch extension from files, and returns an object that has its functions.

    The arguments are those of `torch.utils.cpp_extension.load`.
    """
    given = [Path(s) for s in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    if with_sycl or extra_sycl_cflags or any(path.suffix == ".sycl" for path in given):
        raise BuildError(NO_SYCL)
    if is_standalone:
        raise BuildError("The course builds libraries only. For a program, use PyTorch's load.")
    _require_distinct(given)
    folders = [Path(folder) for folder in strings(extra_include_paths)]
    base = _base_of(given, folders)
    files = [(base / path).resolve() for path in given]
    texts = [read_header(path, path.name) for path in files]
    recipe = Recipe(
        name=name,
        cpp="\n".join(source.text for source in texts if not is_cuda(source.path)),
        cuda="\n".join(source.text for source in texts if is_cuda(source.path)),
        cflags=strings(extra_cflags),
        cuda_cflags=strings(extra_cuda_cflags),
        ldflags=strings(extra_ldflags),
        include_paths=tuple(os.path.abspath(base / folder) for folder in folders),
        cache=os.path.abspath(build_directory) if build_directory else None,
        options={
            "with_cuda": with_cuda,
            "is_python_module": is_python_module,
            "keep_intermediates": keep_intermediates,
        },
        units=tuple(zip(files, (source.text for source in texts), strict=True)),
    )
    loaded_by[recipe.file].update(source.text for source in gather(recipe))
    return load_recipe(recipe, verbose)


def _require_distinct(sources: list[Path]) -> None:
    if not sources:
        raise BuildError("load was given no sources. If a pattern was to find them, it found none.")
    objects = [(path.stem, is_cuda(path)) for path in sources]
    for path, made in zip(sources, objects, strict=True):
        if objects.count(made) > 1:
            raise BuildError(
                f"Two sources are called {path.name}, and PyTorch names an object file after each."
            )


def _base_of(sources: list[Path], header_folders: list[Path]) -> Path:
    """The folder that relative paths start from."""
    bases = list(dict.fromkeys(f.resolve() for f in (Path.cwd(), script_folder.get()) if f))

    def missing(base: Path) -> list[Path]:
        return [path for path in sources if not (base / path).is_file()]

    complete = [base for base in bases if not missing(base)]
    if not complete:
        path = min(map(missing, bases), key=len)[0]
        where = "" if path.is_absolute() else f" in {' or '.join(map(str, bases))}"
        raise BuildError(f"The source {path} was not found{where}.")
    for path in sources:
        if len({(base / path).read_bytes() for base in complete}) > 1:
            raise BuildError(
                f"{path} is in both {complete[0]} and {complete[1]}, and the two differ. "
                "Run this from the second, or give the source's whole path."
            )
    return max(complete, key=lambda base: sum((base / path).is_dir() for path in header_folders))
