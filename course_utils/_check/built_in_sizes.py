"""Whether a step's code has a stated size written into it."""

import itertools
import math
import re
from collections.abc import Sequence

from course_utils._problem.definition import Problem
from course_utils._problem.outline import outline
from course_utils._run.step import Step

# A smaller power of two is as likely to be a block's size, and so is any number up to a warp's.
_MOST_THREADS, _WARP = 1024, 32
_FLOAT = r"(?<![\w.])(\d{1,18})\.0*[fF]?(?![\w.])"
_NUMBER = r"(?<![\w.])(\d+)(?:\.0*)?[fFuUlL]*(?![\w.])"


def built_in_size(step: Step, stated: Problem, tried: Problem) -> int | None:
    """A size that has changed, even if the same number survives on another axis."""
    pairs = itertools.zip_longest(_extents(stated), _extents(tried))
    lost = {old for old, new in pairs if old and old != new}
    code = step.code(tried)
    telling = {n for n in _numbers(code) if n > (_WARP if n.bit_count() > 1 else _MOST_THREADS)}
    floats = {int(digits) for digits in re.findall(_FLOAT, code)}
    return min(lost & (telling | floats), default=None)


def _extents(problem: Problem) -> list[int]:
    """The constructor's integers, each tensor's lengths, and the products of neighbouring ones."""
    found = outline(problem)
    shapes = (*found.input_shapes, *found.output_shapes, *found.parameter_shapes)
    return [*found.arguments, *(n for shape in shapes for n in _products(shape))]


def _products(factors: Sequence[int]) -> list[int]:
    ends = itertools.combinations(range(len(factors) + 1), 2)
    return [math.prod(factors[begin:end]) for begin, end in ends]


def _numbers(code: str) -> set[int]:
    code = re.sub(_NUMBER, r"\1", code)
    code = re.sub(r"\b1\s*<<\s*(\d\d?)\b", lambda shift: str(1 << int(shift[1])), code)
    runs = re.findall(r"\b\d{1,18}(?:\s*\*\s*\d{1,18})*\b", code)
    return {n for run in runs for n in _products([int(factor) for factor in run.split("*")])}
