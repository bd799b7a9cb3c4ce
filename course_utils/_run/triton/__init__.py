"""Triton's kernels as steps. Triton compiles them to PTX, which the simulator runs as any other.

Triton is optional and slow to import, so nothing here imports it before the user's code does. Only
this file, `missing`, `rounds` and `unpickling` may be imported before it.
"""

import functools
import importlib
import os
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from course_utils._run import worker


@functools.cache
def adapt_triton() -> None:
    """Now, or as soon as it is imported."""
    if sys.modules.get("triton"):
        _adapt()
    else:
        sys.meta_path.insert(0, _AdaptsOnImport())


def _adapt() -> None:
    importlib.import_module("course_utils._run.triton.adapting").adapt()


class _AdaptsOnImport(MetaPathFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "triton":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                if worker.is_worker:  # Triton's interpreter would find no race, and count nothing
                    os.environ.pop("TRITON_INTERPRET", None)
                execute(module)
                _adapt()

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec
