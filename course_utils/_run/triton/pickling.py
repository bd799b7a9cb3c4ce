"""How a kernel travels to the worker: as its function and its text, and none of Triton's caches.

So a step's fingerprint changes when the kernel is edited, and not when it is run.
"""

import linecache
import pkgutil
from types import FunctionType
from typing import Any

import cloudpickle
from triton.runtime import Autotuner, JITFunction

from course_utils._run.triton import internals


def register() -> None:
    """With cloudpickle alone: torch.compile pickles its own kernels, in its own way."""
    for kind in internals.DECORATED:
        cloudpickle.Pickler.dispatch_table[kind] = _reduce_function
    cloudpickle.Pickler.dispatch_table[Autotuner] = _reduce_autotuner


def _reduce_autotuner(tuner: Autotuner) -> tuple[Any, ...]:
    return _autotuner, (internals.autotune_options(tuner),)


def _autotuner(options: dict[str, Any]) -> Autotuner:
    return Autotuner(**options)


def _reduce_function(decorated: Any) -> tuple[Any, ...]:
    function = internals.function_of(decorated)
    if internals.is_tritons_own(decorated):
        return pkgutil.resolve_name, (f"{function.__module__}:{function.__qualname__}",)
    kind = JITFunction if hasattr(decorated, "run") else type(decorated)  # never interpreted
    lines, options = internals.lines_of(decorated), internals.jit_options(decorated)
    state = function, lines, internals.globals_named_by(decorated), options
    return _blank, (kind,), state, None, None, _fill_in  # in two steps, as it may call itself


def _blank(kind: type) -> Any:
    return object.__new__(kind)


def _fill_in(
    decorated: Any, state: tuple[FunctionType, list[str], dict[str, Any], dict[str, Any]]
) -> None:
    function, lines, named, options = state
    function.__globals__.update(named)
    # Triton asks `inspect` for the text. A cell is in no file, and a file may have been edited.
    file, first = function.__code__.co_filename, function.__code__.co_firstlineno
    linecache.cache[file] = 0, None, ["\n"] * (first - 1) + lines, file
    try:
        decorated.__init__(function, **options)
    finally:
        del linecache.cache[file]
