"""The precision classes, and which of them a problem asks for."""

import torch

from course_utils._host.errors import CourseError
from course_utils._problem.definition import Problem
from course_utils._problem.outline import outline

CLASSES = ("fp32", "tf32", "fp16", "bf16")  # strictest first; each admits what those before it do
SIXTEEN_BIT = {"fp16": torch.float16, "bf16": torch.bfloat16}


def laxest(*names: str) -> str:
    return max(names, key=CLASSES.index)


def precision_of(problem: Problem, chosen: str | None = None) -> str:
    """By default PyTorch's own: the outputs' type, with TF32 in float32 products."""
    precision = chosen or problem.file.PRECISION
    if not precision:
        found = outline(problem)
        by_type = [name for name, dtype in SIXTEEN_BIT.items() if found.dtypes == {dtype}]
        return laxest("tf32" if found.multiplications else "fp32", *by_type)
    if precision not in CLASSES:
        raise CourseError(
            f"The precision class is {precision!r}; it must be one of {', '.join(CLASSES)}."
        )
    return precision
