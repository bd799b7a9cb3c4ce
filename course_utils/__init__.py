"""Build, check and time CUDA kernels from a notebook, with or without a GPU.

A kernel travels one way through this package, and each stop is a folder:

    CUDA text → _build → _run (on the GPU or the _simulator) → _check → _time → _show

_count and _profile look inside a step, and _files reads and writes users' Python files.
Importing it in IPython also adds the %%cuda cell magic.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from ._errors import BuildError, CheckFailed, CourseError, KernelError

if TYPE_CHECKING:
    from ._count.budget import Budget
    from ._course.start_page import course_map
    from ._files.export import export
    from ._hopper import needs_hopper
    from ._inline import load_inline
    from ._inspection import count, profile, sanitize
    from ._lesson import check, compare
    from ._problem import Case, Mistake, problem

__all__ = [
    "Budget",
    "BuildError",
    "Case",
    "CheckFailed",
    "CourseError",
    "KernelError",
    "Mistake",
    "check",
    "compare",
    "count",
    "course_map",
    "export",
    "load_inline",
    "needs_hopper",
    "problem",
    "profile",
    "sanitize",
]

# Loaded on first use, so that the command line and the Jupyter server need not wait for PyTorch.
_HOMES = {
    "load_inline": "._inline",
    "check": "._lesson",
    "compare": "._lesson",
    "needs_hopper": "._hopper",
    "count": "._inspection",
    "profile": "._inspection",
    "sanitize": "._inspection",
    "export": "._files.export",
    "course_map": "._course.start_page",
    "Budget": "._count.budget",
    "problem": "._problem",
    "Case": "._problem",
    "Mistake": "._problem",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


if sys.modules.get("IPython"):
    from ._magic import register as _register

    _register()
