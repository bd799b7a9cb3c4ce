"""A step that some cells of a lesson define. They are run only when it is needed."""

import functools
from dataclasses import dataclass
from typing import Any

import torch

from course_utils._host.digest import digest, folder_digest
from course_utils._host.settings import HEADERS
from course_utils._run.cuda_cell import run_cuda_cell
from course_utils._run.step import Step, as_step


@dataclass(frozen=True)
class LessonStep:
    name: str
    cells: tuple[str, ...]

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.cells, folder_digest(HEADERS))

    def load(self) -> Step:
        return as_step(run_cells(self.cells)[self.name])


@functools.cache
def run_cells(cells: tuple[str, ...]) -> dict[str, Any]:
    namespace: dict[str, Any] = {"__name__": "__main__", "torch": torch}
    for cell in cells:
        first_line, _, body = cell.partition("\n")
        if first_line.startswith("%%cuda"):
            # IPython ends a cell with a newline. With the same text, a lesson's build is reused.
            body = body.removesuffix("\n") + "\n"
            run_cuda_cell(first_line.removeprefix("%%cuda"), body, namespace)
        else:
            exec(cell, namespace)
    return namespace
