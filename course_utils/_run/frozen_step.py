"""A step as it is now, whatever the notebook defines afterwards."""

import hashlib
import io
import pickle
from types import CodeType
from typing import Any

import cloudpickle
from torch import nn

from course_utils._build.builder import Build
from course_utils._problem.definition import Problem
from course_utils._problem.results import Results
from course_utils._run.step import Run, Step
from course_utils._run.triton.unpickling import FileName


class FrozenStep(Step):
    """A Python step finds its launchers by name, so rerunning a cell would otherwise change it."""

    def __init__(self, step: Step) -> None:
        self.name, self.keeps_its_model = step.name, step.keeps_its_model
        self._pickled, self._builds = cloudpickle.dumps(step), step.builds()

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)  # the worker gets the step itself

    def bind(self, problem: Problem, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        thawed: Step = pickle.loads(self._pickled)
        return thawed.bind(problem, model, inputs, like)

    def builds(self) -> list[Build]:
        return self._builds


def fingerprint(step: Step) -> str:
    """The same for two steps with the same builds and the same Python, wherever it was typed."""
    buffer = io.BytesIO()
    _Fingerprinter(buffer).dump(step)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


class _Fingerprinter(cloudpickle.Pickler):  # type: ignore[misc]
    def persistent_id(self, value: Any) -> Any:
        match value:
            case Build():
                return bytes(value.library)
            case FileName():
                return b"file"
            case CodeType():  # without its cell's name and its line numbers
                return [value.co_code, [*value.co_consts], [*value.co_names], [*value.co_varnames]]
            case {"__name__": "__main__"}:  # stands for a function's globals, which follow
                return b"globals"
            case str():  # or else it would matter whether two equal strings are one object
                return value.encode(errors="surrogatepass")
        return None
