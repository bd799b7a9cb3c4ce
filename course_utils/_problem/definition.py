"""A problem: a PyTorch model to match, and the cases to match it on."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from course_utils._host.errors import CourseError, without_our_frames
from course_utils._host.settings import CONTENT
from course_utils._problem.execute import Sizes, describe
from course_utils._problem.file import ProblemFile, read_problem_file, size_variables

PROBLEMS = CONTENT / "problems"


@dataclass(frozen=True)
class Problem:
    """What check and compare take. Apart from `name` and `Model`, its members are private."""

    name: str
    path: Path = field(repr=False)
    source: bytes = field(repr=False)  # so that the worker sees what the notebook saw
    sizes: Sizes = field(default=(), repr=False)
    adds_full_size: bool = field(default=False, repr=False)  # to cases of its own

    @property
    def file(self) -> ProblemFile:
        return read_problem_file(self.path, self.source, self.sizes)

    @property
    def Model(self) -> type[nn.Module]:
        """The reference."""
        return self.file.Model

    @property
    def is_the_courses(self) -> bool:
        return self.path.parent == PROBLEMS

    @contextlib.contextmanager
    def blaming(self, what: str) -> Iterator[None]:
        """For the file's own code, whose errors are no fault of a step's."""
        try:
            yield
        except Exception as error:
            message = f"{what} in {self.path.name} raised {describe(error, self.path)}"
            raise CourseError(message) from error


@without_our_frames
def problem(
    name_or_path: str | os.PathLike[str], *, sizes: Mapping[str, Any] | None = None
) -> Problem:
    """One of the course's problems by name, or any problem file by its path.

    sizes: new values for some of the file's top-level variables, such as {"batch_size": 2}.
    """
    known = {path.stem: path for path in sorted(PROBLEMS.glob("*.py"))}
    path = known.get(str(name_or_path), Path(name_or_path).expanduser()).resolve()
    if not path.is_file():
        raise CourseError(
            f"{str(name_or_path)!r} is neither a file nor one of the problems: {', '.join(known)}."
        )
    source = path.read_bytes()
    settable = size_variables(path, source)
    if unknown := [name for name in sizes or () if name not in settable]:
        raise CourseError(
            f"{path.name} has no top-level variable {unknown[0]}. "
            f"It has {', '.join(settable) or 'none that is a size'}."
        )
    overrides = tuple((name, repr(value)) for name, value in (sizes or {}).items())
    read_problem_file(path, source, overrides)  # so that a bad file is refused here
    return Problem(path.stem, path, source, overrides)


def require_problem(given: Problem) -> Problem:
    if not isinstance(given, Problem):
        raise CourseError(
            "The first argument must be a problem, such as problem('groupnorm_silu')."
        )
    return given
