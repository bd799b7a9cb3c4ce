"""A notebook's cells, with only what survives being saved by any editor."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from .._build.signatures import host_functions
from .._errors import CourseError

MOST_MEGABYTES = 50
MOST_CHARACTERS = 50_000  # in an answer

_TOP_LEVEL = re.compile(r"^(?:(?:def|class) +(\w+)|(\w[\w, ]*)=(?!=))", re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    id: str
    source: str
    is_code: bool
    is_exercise: bool


def read_cells(path: Path) -> list[Cell]:
    """Not through nbformat, whose schema would turn down a notebook for a fault in its outputs."""
    if path.stat().st_size > MOST_MEGABYTES * 1e6:
        raise CourseError(f"It is over {MOST_MEGABYTES} MB. Clear its outputs, and save it again.")
    try:
        notebook = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CourseError(f"It is damaged, or not a notebook: it is not JSON ({error}).") from None
    try:
        return [
            Cell(
                id=str(cell.get("id") or cell.get("metadata", {}).get("id", "")),  # Colab's place
                source=_tidy("".join(cell["source"])),
                is_code=cell["cell_type"] == "code",
                is_exercise="exercise" in (cell.get("metadata", {}).get("tags") or []),
            )
            for cell in notebook["cells"]
        ]
    except (KeyError, TypeError, AttributeError):
        raise CourseError("It is JSON, but has no cells in Jupyter's format 4.") from None


def _tidy(source: str) -> str:
    return "\n".join(line.rstrip() for line in source.split("\n")).strip("\n")


def defined_by(source: str) -> set[str]:
    """Its launchers, its file's stem, or its top-level names. The cell need not be valid."""
    first_line, _, body = source.partition("\n")
    if first_line.startswith("%%cuda"):
        return {name for name, _, _ in host_functions(body)}
    if first_line.startswith("%%writefile"):
        return {PurePath(first_line.split()[-1]).stem}
    return set(re.findall(r"\w+", " ".join(map("".join, _TOP_LEVEL.findall(source)))))
