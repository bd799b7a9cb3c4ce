"""Whether a step's code has a stated size written into it."""

import itertools
import math
import re
from collections.abc import Sequence

from course_utils._problem.definition import Problem
from course_utils._problem.outline import outline
from course_utils._run.step import Step

_MOST_THREADS = 1024  # a smaller number is as likely to be a block's size, or a tile's
_NUMBER = r"(?<![\w.])(\d+)(?:\.0*)?[fFuUlL]*(?![\w.])"


def built_in_size(step: Step, stated: Problem, tried: Problem) -> int | None:
    """A dimension, or a product of neighbouring ones, that only the stated size has."""
    lost = _extents(stated) - _extents(tried)
    return min((n for n in lost & _numbers(step.code(tried)) if n > _MOST_THREADS), default=None)


def _extents(problem: Problem) -> set[int]:
    return {n for shape in outline(problem).input_shapes for n in _products(shape)}


def _products(factors: Sequence[int]) -> set[int]:
    ends = itertools.combinations(range(len(factors) + 1), 2)
    return {math.prod(factors[begin:end]) for begin, end in ends}


def _numbers(code: str) -> set[int]:
    code = re.sub(_NUMBER, r"\1", code)
    code = re.sub(r"\b1\s*<<\s*(\d\d?)\b", lambda shift: str(1 << int(shift[1])), code)
    runs = re.findall(r"\b\d{1,18}(?:\s*\*\s*\d{1,18})*\b", code)
    return {n for run in runs for n in _products([int(factor) for factor in run.split("*")])}
