"""How close to float64 is close enough. docs/checking.md gives the rules."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._check.arithmetic import Nudged, Rounded, StayingInFloat64, in_float64
from course_utils._check.summation import deviations
from course_utils._host.errors import CourseError
from course_utils._host.tf32 import true_float32
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.precision import CLASSES, SIXTEEN_BIT, laxest
from course_utils._problem.results import Results, results_of, results_on_copies
from course_utils._run import worker

FACTORS = {"fp32": 4, "tf32": 2, "fp16": 2, "bf16": 2}  # times the error of that class's reference
FLOOR_ULPS = 4  # for inputs on which a float32 reference happens to be exact
WORST_ELEMENT_SLACK = 4  # one element may be this much further out than the whole
_MOST_BIAS = 0.01  # of the answer: an accumulator that drifts further has stopped counting


@dataclass(frozen=True)
class Allowance:
    norm: float = 0  # of the error
    element: float | Tensor = 0  # for all alike, or for each

    def __add__(self, other: "Allowance") -> "Allowance":
        return Allowance(self.norm + other.norm, self.element + other.element)

    def __or__(self, other: "Allowance") -> "Allowance":
        return Allowance(max(self.norm, other.norm), max(self.element, other.element))

    def covers(self, error: Tensor) -> bool:
        # Asked this way round, NaN fails.
        return bool(error.norm() <= self.norm and (error.abs() <= self.element).all())


@dataclass(frozen=True)
class Tolerance:
    """The exact answer for one tensor, and how far from it a step's may lie."""

    exact: Tensor
    size: float  # the norm that errors are relative to
    largest: float  # the largest of the values in that norm
    pytorch_error: float  # its norm, in the class that is asked for
    allowances: dict[str, Allowance]  # by class, from the model's own to the one that is asked for
    # For the order of summation, or an integer's near ties. It costs several runs of the model.
    extra: Callable[[], Allowance]

    @property
    def precision(self) -> str:
        return next(reversed(self.allowances))

    def error(self, output: Tensor) -> Tensor:
        return _error(output, self.exact)

    def matches_pytorch(self, output: Tensor, precision: str | None = None) -> bool:
        return self.allowances[precision or self.precision].covers(self.error(output))

    def allowance(self, output: Tensor, precision: str | None = None) -> Allowance:
        """PyTorch's alone, if that is enough for this output."""
        usual, error = self.allowances[precision or self.precision], self.error(output)
        return usual if usual.covers(error) or not error.isfinite().all() else usual + self.extra()

    def admits(self, output: Tensor, precision: str | None = None) -> bool:
        return self.allowance(output, precision).covers(self.error(output))

    def best_class(self, output: Tensor) -> str | None:
        return next((name for name in self.allowances if self.admits(output, name)), None)


@dataclass(frozen=True)
class Expected:
    like: Results  # PyTorch's own, for their shapes and types
    tolerances: dict[str, Tolerance]  # for each of those tensors that is not empty


def expect(
    model: nn.Module, inputs: list[Any], residual: Tensor | None, precision: str
) -> Expected:
    """`residual` is part of the first output."""

    def exactly() -> Results:
        wide = in_float64(model, inputs)
        with StayingInFloat64():  # type: ignore[no-untyped-call]
            return results_of(*wide)

    @functools.cache
    def in_class(name: str | None) -> Results:
        with true_float32(), Rounded(name) if name else contextlib.nullcontext():
            return results_on_copies(model, inputs)

    given = tensors_in((inputs, list(model.parameters())))

    def tolerance_of(key: str, exact: Tensor, residual: Tensor | None) -> Tolerance:
        reference = in_class(None).tensors[key]
        _require_judgeable(exact, reference.dtype)
        added = (exact.double() if residual is None else exact - residual).nan_to_num(neginf=0)
        size, largest = added.norm().item(), added.abs().max().item()
        own = _own_class(reference, given, _error(reference, exact).norm().item() / (size or 1))
        allowances, allowance = {}, Allowance()
        for name in CLASSES[CLASSES.index(own) : CLASSES.index(laxest(own, precision)) + 1]:
            error = _error(in_class(None if name == own else name).tensors[key], exact)
            if not error.isfinite().all():
                raise CourseError(
                    f"The problem's Model overflows in {name} on one of its own cases."
                )
            allowance |= _like(error, FACTORS[name]) | _floor(name, reference.dtype, size, largest)
            allowances[name] = allowance

        @functools.cache
        def extra() -> Allowance:
            with worker.off_the_clock():
                if not exact.is_floating_point():
                    return _for_near_ties(lambda: exactly().tensors[key], exact)
                eps = torch.finfo(torch.promote_types(reference.dtype, torch.float32)).eps
                bias, noises = deviations(lambda: exactly().tensors[key], exact, eps)
            return _for_summation(bias, noises, added, _size_of_branch(added, inputs), eps)

        return Tolerance(exact, size or 1.0, largest, error.norm().item(), allowances, extra)

    answers = {key: exact for key, exact in exactly().tensors.items() if exact.numel()}
    if not answers:
        raise CourseError("The problem's Model must return or update a tensor that is not empty.")
    tolerances = {
        key: tolerance_of(key, exact, None if place else residual)
        for place, (key, exact) in enumerate(answers.items())
    }
    return Expected(in_class(None), tolerances)


def _error(output: Tensor, exact: Tensor) -> Tensor:
    if not exact.is_floating_point():  # a double would drop a hash's low bits
        as_number = output.view(torch.uint8) if output.dtype == torch.bool else output
        return (as_number.long() - exact.long()).double()
    return (output.double() - exact).masked_fill_(output.isneginf() & exact.isneginf(), 0)


def _require_judgeable(exact: Tensor, dtype: torch.dtype) -> None:
    if dtype.is_complex or (dtype.is_floating_point and dtype.itemsize < 2):
        raise CourseError(f"The problem's Model returns {dtype}, which has no precision class.")
    is_finite = exact.isfinite()
    if not (is_finite.any() and (is_finite | exact.isneginf()).all()):  # a mask leaves some −inf
        raise CourseError(
            "The problem's Model gives NaN or infinity on these inputs, even in float64, so there "
            "is no right answer. Look at the inputs first."
        )


def _size_of_branch(answer: Tensor, inputs: list[Any]) -> float:
    """Its norm, less any input that makes up most of it and would hide errors in the rest."""
    size: float = answer.norm().item()
    rests = [
        (answer - x.double()).norm().item() for x in tensors_in(inputs) if x.shape == answer.shape
    ]
    return next((rest for rest in rests if rest < size / 4), size)


def _for_summation(
    bias: Tensor, noises: list[Tensor], answer: Tensor, size: float, eps: float
) -> Allowance:
    drift = bias.norm().item()
    if eps * drift < size < drift / _MOST_BIAS:  # an answer of zero sets no scale
        bias *= _MOST_BIAS * size / drift
    return _spread_like([bias], answer) + _spread_like(noises, answer)


def _for_near_ties(run: Callable[[], Tensor], exact: Tensor) -> Allowance:
    """An integer that was rounded from a float32 may be its neighbour, if the two nearly tie."""
    each = torch.zeros_like(exact, dtype=torch.float64)
    for sign in (-1, 1):
        with Nudged(1 + sign * FLOOR_ULPS * torch.finfo(torch.float32).eps):
            other = run()
        if other.shape == exact.shape:
            each = each.maximum(_error(other, exact).abs())
    return Allowance(each.norm().item(), each)


def _own_class(reference: Tensor, tensors: list[Tensor], relative_error: float) -> str:
    """A float32 output may still have been through 16 bits. Its error tells."""
    given = {tensor.dtype for tensor in tensors}
    for name, dtype in reversed(SIXTEEN_BIT.items()):
        has_rounded = relative_error > torch.finfo(dtype).eps / 16
        if reference.dtype == dtype or (
            dtype in given and (has_rounded or not reference.is_floating_point())
        ):
            return name
    return "fp32"


def _like(error: Tensor, factor: float) -> Allowance:
    return Allowance(
        factor * error.norm().item(), WORST_ELEMENT_SLACK * factor * error.abs().max().item()
    )


def _spread_like(draws: list[Tensor], answer: Tensor) -> Allowance:
    """An element gets twice the worst deviation at most, and less where the sums move it less.

    Its own draws can cancel by luck, so the typical deviation and its size count too.
    """
    own = functools.reduce(torch.maximum, map(torch.abs, draws))
    by_size = own.max() * (answer.abs() / answer.abs().max()).nan_to_num(1)
    each = (2 * own + 2 * own.square().mean().sqrt() + by_size).minimum(own.max())
    return Allowance(max(draw.norm().item() for draw in draws), 2 * each)


def _floor(name: str, dtype: torch.dtype, size: float, largest: float) -> Allowance:
    if not dtype.is_floating_point:
        return Allowance()
    if name in SIXTEEN_BIT:  # half an ulp for every element, or a whole one for the largest
        ulp = torch.finfo(SIXTEEN_BIT[name]).eps
        return Allowance(ulp * max(size / 2, largest), WORST_ELEMENT_SLACK * ulp / 2 * largest)
    ulps = FLOOR_ULPS * torch.finfo(dtype).eps
    return Allowance(ulps * size, WORST_ELEMENT_SLACK * ulps * largest)
