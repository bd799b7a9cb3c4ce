"""Builds quickly, with light headers and a guess at the launchers. If that fails, with care."""

import contextlib
import ctypes
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from course_utils._build import intermediates
from course_utils._build.binding import look_up
from course_utils._build.job import Job, Target
from course_utils._build.manifest import Manifest, fingerprints, folders_of
from course_utils._build.signatures import Function, host_functions
from course_utils._build.sources import Recipe, Source
from course_utils._host.errors import BuildError
from course_utils._host.settings import HEADERS

_IN_EVERY_KEY = HEADERS / "course" / "require.cuh"  # the binding includes it


def build_in(
    folder: Path,
    recipe: Recipe,
    sources: list[Source],
    is_plain: bool,
    target: Target,
    verbose: bool,
) -> None:
    """Leaves the library, its PTX and its manifest."""
    started = time.time()

    def attempt(functions: list[Function], is_quick: bool) -> ctypes.CDLL:
        job = Job(recipe, sources, functions if is_plain else None, folder, verbose, is_quick)
        target.compile(job)
        dependencies.update(job.dependencies)
        return job.load()

    dependencies: set[Path] = set()
    texts = [recipe.cuda, *(source.text for source in sources if source.name.endswith(".cu"))]
    guessed, overloaded = _functions(recipe, texts if is_plain else [])
    library = None
    with contextlib.suppress(BuildError):
        library = attempt(guessed, is_quick=True)

    functions = guessed  # which macros and #if can have made wrong
    if is_plain and (preprocessed := intermediates.preprocessed_cell(folder)):
        functions, overloaded = _functions(recipe, [preprocessed])
    if library is None or _names(functions) != _names(guessed):
        _empty(folder)
        library = attempt(functions, is_quick=False)

    dependencies |= intermediates.headers_read(folder, recipe.header_folders())
    dependencies -= {_IN_EVERY_KEY, *(source.path for source in sources if source.path)}
    described = [(*function, look_up(library, function.name)[1]) for function in functions]
    _empty(folder, keeping=("*.so", "*.ptx"))
    manifest = Manifest(
        fingerprints(dependencies, started), folders_of(recipe), described, overloaded
    )
    manifest.write(folder)


def _functions(recipe: Recipe, texts: list[str]) -> tuple[list[Function], list[str]]:
    """The host functions that are wanted, and apart from them the names that several share."""
    found = dict.fromkeys(function for text in texts for function in host_functions(text))
    wanted = [f for f in found if recipe.functions is None or f.name in recipe.functions]
    shared = [name for name, count in Counter(_names(wanted)).items() if count > 1]
    return [function for function in wanted if function.name not in shared], shared


def _names(functions: Iterable[Function]) -> list[str]:
    return sorted(function.name for function in functions)


def _empty(folder: Path, keeping: tuple[str, ...] = ()) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif not any(map(path.match, keeping)):
            path.unlink()
