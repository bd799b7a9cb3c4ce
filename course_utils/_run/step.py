"""A step is something that solves a problem. Each kind has its own way of being called."""

import functools
import inspect
import io
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import cloudpickle
import torch
from torch import Tensor, nn

from course_utils._build.builder import Build
from course_utils._build.cpp_text import code_only
from course_utils._host.backend import backend
from course_utils._host.errors import CourseError
from course_utils._host.settings import PACKAGE
from course_utils._problem.arguments import named_tensors, offered_arguments, offered_module
from course_utils._problem.definition import Problem
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.results import Named, Results
from course_utils._run.extension import ExtensionFunction
from course_utils._run.operators.calls import Operator, as_operator
from course_utils._run.operators.travelling import with_its_operators
from course_utils._run.triton import adapt_triton

adapt_triton()  # any step may hold a Triton kernel


class Run(Protocol):
    def __call__(self, out: Named | None = None) -> Any: ...


class Step(ABC):
    name: str
    keeps_its_model = False  # whether it must get the same parameters in every trial of a case

    @abstractmethod
    def bind(self, problem: Problem, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        """A function that runs the step and returns its outputs: in `out`, or in new tensors."""

    def code(self, problem: Problem) -> str:
        """As much of what it runs for this problem as can be read, without comments."""
        return "\n".join(code_only(built.recipe.cuda) for built in self.builds())

    def builds(self) -> list[Build]:
        """Whatever would travel to the worker with it."""
        found = {}

        class Finder(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> None:
                if isinstance(value, Build):
                    found[value.library] = value

        Finder(io.BytesIO()).dump(self)
        return list(found.values())


def as_step(given: Callable[..., Any]) -> Step:
    """From what a lesson passes to check or compare."""
    name, function = name_of(given), as_operator(given) or given
    if isinstance(function, ExtensionFunction | Operator):
        return ExtensionStep(with_its_operators(function))
    return FunctionStep(with_its_operators(function), name)


class ExtensionStep(Step):
    """C++ keeps no names, so a classic extension's function is called as the model is."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self._function = function.__name__, function

    def bind(self, problem: Problem, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        return lambda out=None: self._function(*inputs)


class FunctionStep(Step):
    """A launcher or a Python function, which names the arguments that it wants."""

    def __init__(self, function: Callable[..., Any], name: str = "") -> None:
        self.name, self._function = name or name_of(function), function

    def bind(self, problem: Problem, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        offered = offered_arguments(problem, model, inputs)
        wanted = inspect.signature(self._function).parameters
        if problem.file.MODULE:
            offered["module"] = offered_module(problem, model) if "module" in wanted else None
        for name, parameter in wanted.items():
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            is_required = parameter.default is parameter.empty and not is_variadic
            if is_required and name not in (*offered, *like.outputs):
                *others, last = {**offered, **like.outputs}
                raise CourseError(
                    f"{self.name} has a parameter called {name}, but {problem.name} offers only "
                    f"{', '.join(others)} and {last}."
                )
        given = {name: value for name, value in offered.items() if name in wanted}
        # A model may itself have an input called `out`, which it fills and returns.
        written = [n for n in like.outputs if n in wanted and like.aliases.get(n) != n]
        in_place = {out: named_tensors(model, inputs)[n] for out, n in like.aliases.items()}
        lacking = [name for name in like.outputs if name not in (*written, *in_place)]
        if written and lacking:
            raise CourseError(
                f"{problem.name} has {len(like.outputs)} outputs, and {self.name} has no "
                f"parameter for {lacking[0]}."
            )

        def run(out: Named | None = None) -> Any:
            outputs = {name: out[name] if out else _fresh(like.outputs[name]) for name in written}
            try:
                returned = self._function(**given | outputs)
            except CourseError:
                raise
            except Exception as error:
                raise error_in_step(self.name, error) from None
            if not written and (lacking or tensors_in(returned)):
                return returned
            outputs = in_place | outputs
            return outputs["out"] if "out" in outputs else [outputs[n] for n in like.outputs]

        return run


class BenchmarkStep(Step):
    """One of a problem file's BENCHMARK_STEPS. The worker looks it up by its name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def bind(self, problem: Problem, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        step = FunctionStep(problem.file.BENCHMARK_STEPS[self.name], self.name)
        return step.bind(problem, model, inputs, like)


def _fresh(like: Tensor) -> Tensor:
    return torch.empty(like.shape, dtype=like.dtype, device=backend().device)


def name_of(function: Callable[..., Any]) -> str:
    if not callable(function):
        raise CourseError(f"A step is a launcher or a function, and {function!r:.60} is neither.")
    if isinstance(function, functools.partial):
        fixed = ", ".join(f"{name}={value!r:.20}" for name, value in function.keywords.items())
        return f"{name_of(function.func)}({fixed})"
    return str(getattr(function, "__name__", type(function).__name__))


def error_in_step(name: str, error: Exception) -> CourseError:
    """Just the learner's line: the rest of the traceback would be the course's own."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if not frame.filename.startswith(f"{PACKAGE}/")]
    place = f" on line {lines[0]}" if lines else ""
    return CourseError(f"{name} raised {type(error).__name__}{place}: {error}")
