"""How a kernel travels to the worker: as its function and its text, and none of Triton's caches.

So a step's fingerprint changes when the kernel is edited, and not when it is run.
"""

import pkgutil
from typing import Any

import cloudpickle
from triton.runtime import Autotuner, JITFunction

from course_utils._run.triton import internals
from course_utils._run.triton.unpickling import Definition, FileName, blank, constructed, fill_in


def register() -> None:
    """With cloudpickle alone: torch.compile pickles its own kernels, in its own way."""
    for kind in internals.DECORATED:
        cloudpickle.Pickler.dispatch_table[kind] = _reduce_function
    cloudpickle.Pickler.dispatch_table[Autotuner] = _reduce_autotuner


def _reduce_autotuner(tuner: Autotuner) -> tuple[Any, ...]:
    return constructed, (Autotuner, internals.autotune_options(tuner))


def _reduce_function(decorated: Any) -> tuple[Any, ...]:
    function = internals.function_of(decorated)
    if internals.is_tritons_own(decorated):
        return pkgutil.resolve_name, (f"{function.__module__}:{function.__qualname__}",)
    kind = JITFunction if hasattr(decorated, "run") else type(decorated)  # never interpreted
    definition = Definition(
        function,
        FileName(function.__code__.co_filename),
        internals.lines_of(decorated),
        internals.globals_named_by(decorated),
        internals.jit_options(decorated),
    )
    return blank, (kind,), definition, None, None, fill_in  # in two steps, as it may call itself
