"""Finished builds, each in a folder named by a hash of everything that went into it."""

import functools
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def digest(*ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:20]


@functools.cache
def folder_digest(folder: Path) -> str:
    """For the package's own C++, which does not change while a process runs."""
    files = sorted(
        path for path in folder.rglob("*") if path.suffix in (".h", ".cpp", ".cuh", ".cu")
    )
    return digest([(path.name, path.read_bytes()) for path in files])


def cached_library(root: Path, key: str, build_in: Callable[[Path], None]) -> Path:
    """The shared library stored under `key`, which `build_in(empty_folder)` makes if need be.

    A folder gets its final name only once it is complete, and the lock is the operating system's,
    which dies with its process. So a failed, interrupted or killed build leaves nothing in the way.
    """
    finished = root / key
    if library := next(finished.glob("*.so"), None):
        return library
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / f"{key}.lock"):
        if not any(finished.glob("*.so")):
            for leftover in root.glob(f"{key}*/"):
                shutil.rmtree(leftover, ignore_errors=True)
            attempt = Path(tempfile.mkdtemp(prefix=f"{key}-", dir=root))
            try:
                build_in(attempt)
                attempt.rename(finished)
            finally:
                shutil.rmtree(attempt, ignore_errors=True)
    return next(finished.glob("*.so"))
