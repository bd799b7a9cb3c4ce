"""A problem: a PyTorch model to match, and the cases to match it on. docs/api.md has the format."""

import functools
import hashlib
import inspect
import math
import os
import sys
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ._errors import CourseError
from ._settings import CONTENT

PROBLEMS = CONTENT / "problems"


@dataclass(frozen=True, kw_only=True)
class Case:
    """One input to check or to time. `values(shape)` draws it: a tensor, or a list of them."""

    name: str = ""
    shape: tuple[int, ...]
    init: tuple[Any, ...] = ()
    values: Callable[[tuple[int, ...]], Tensor | Sequence[Any]] = torch.randn
    hint: str = ""

    def __str__(self) -> str:
        size = "×".join(map(str, self.shape))
        return f"{self.name} ({size})" if self.name else size


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer. `forward(model, *inputs)` computes it, given them in float64."""

    name: str
    explanation: str
    forward: Callable[..., Tensor]


@dataclass(frozen=True)
class Problem:
    """Lessons only pass this to check and compare. Apart from `name`, its members are private."""

    name: str
    path: Path = field(repr=False)
    source: bytes = field(repr=False)  # so that the worker sees what the notebook saw

    @property
    def _file(self) -> types.ModuleType:
        return _execute(self.path, self.source)

    @property
    def is_the_courses(self) -> bool:
        return self.path.parent == PROBLEMS

    def cases(self) -> list[Case]:
        """Smallest first."""
        cases = getattr(self._file, "CASES", None) or [self._full_size()]
        return sorted(cases, key=lambda case: math.prod(case.shape))

    def benchmarks(self) -> list[Case]:
        return getattr(self._file, "BENCHMARKS", None) or [self._full_size()]

    def _full_size(self) -> Case:
        file = self._file
        shape, init = tuple(file.get_inputs()[0].shape), tuple(file.get_init_inputs())
        return Case(shape=shape, init=init, values=lambda _: file.get_inputs())

    def mistakes(self) -> list[Mistake]:
        return getattr(self._file, "MISTAKES", [])

    def precision(self, chosen: str | None) -> str:
        precision: str = chosen or getattr(self._file, "PRECISION", "fp32")
        if precision not in ("fp32", "tf32"):
            raise CourseError(f"The precision class is {precision!r}; it must be 'fp32' or 'tf32'.")
        return precision

    def model(self, case: Case) -> nn.Module:
        model: nn.Module = self._file.Model(*case.init).eval().requires_grad_(False)
        for parameter in model.parameters():
            # Left at 1 and 0, a norm's weight and bias could be ignored and nobody would know.
            is_constant = parameter.numel() > 0 and parameter.min() == parameter.max()
            if is_constant:
                parameter.add_(0.3 * torch.randn_like(parameter))
        return model

    def inputs(self, case: Case) -> list[Any]:
        drawn = case.values(case.shape)
        return [drawn] if isinstance(drawn, Tensor) else list(drawn)

    def input_names(self) -> list[str]:
        return list(inspect.signature(self._file.Model.forward).parameters)[1:]

    def arguments(self, model: nn.Module, inputs: list[Any]) -> dict[str, Any]:
        """What a step may ask for by name, besides `out`."""
        if hasattr(self._file, "arguments"):
            return dict(self._file.arguments(model, *inputs))
        parameters = {key.replace(".", "_"): value for key, value in model.state_dict().items()}
        return dict(zip(self.input_names(), inputs, strict=False)) | parameters

    def residual(self, inputs: list[Any]) -> Tensor | None:
        """The part of the output that is only passed through, and would hide errors in the rest."""
        return self._file.residual(*inputs) if hasattr(self._file, "residual") else None

    def work(self, model: nn.Module, inputs: list[Any], output: Tensor) -> tuple[int, int]:
        """The fewest bytes moved, and the floating-point operations."""
        tensors = [t for t in (*inputs, *model.parameters(), output) if isinstance(t, Tensor)]
        count_bytes = getattr(self._file, "bytes_moved", lambda *_: sum(t.nbytes for t in tensors))
        count_flops = getattr(self._file, "flops", lambda *_: output.numel())
        return count_bytes(model, *inputs), count_flops(model, *inputs)


def problem(name_or_path: str | os.PathLike[str]) -> Problem:
    """One of the course's problems by name, or any problem file by its path."""
    known = {path.stem: path for path in sorted(PROBLEMS.glob("*.py"))}
    path = known.get(str(name_or_path), Path(name_or_path).expanduser()).resolve()
    if not path.is_file():
        raise CourseError(
            f"{str(name_or_path)!r} is neither a file nor one of the problems: {', '.join(known)}."
        )
    loaded = Problem(path.stem, path, path.read_bytes())
    needed = ("Model", "get_inputs", "get_init_inputs")
    if missing := [name for name in needed if not hasattr(loaded._file, name)]:
        raise CourseError(f"{path.name} is no problem file: it lacks {' and '.join(missing)}.")
    return loaded


@functools.cache
def _execute(path: Path, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"_course_problem_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # torch.compile looks a model's module up by name
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise CourseError(
            f"{path.name} could not be loaded: {type(error).__name__}: {error}"
        ) from error
    return module
