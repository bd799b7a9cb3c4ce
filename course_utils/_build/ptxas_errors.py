"""ptxas names a line of PTX, or a kernel. The PTX says which line of the source that came from."""

import re
from collections.abc import Iterator
from pathlib import Path

from course_utils._build.cpp_text import code_only
from course_utils._build.sources import Source

_ERROR = re.compile(r"^ptxas (?:.*, line (\d+); )?(?:error|fatal) *: (?!Ptx assembly)(.*)", re.M)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
_LOCATION = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+))?")


def at_source_lines(output: str, ptx_file: Path, sources: list[Source]) -> str:
    """The output, with each of ptxas's errors as nvcc's front end would have put it."""
    ptx = ptx_file.read_text(encoding="utf-8", errors="replace")
    lines = ptx.split("\n")
    names = {
        number: _own_name(path, ptx_file.parent, sources) for number, path in _FILE.findall(ptx)
    }

    def placed(error: re.Match[str]) -> str:
        if error[1] and f"{ptx_file.name}, line" not in error[0]:  # it is another unit's
            return error[0]
        candidates = reversed(lines[: int(error[1])]) if error[1] else _function(error[2], lines)
        for file, line in _locations(candidates):
            if names.get(file) and line != "0":
                return f"{names[file]}({line}): error: {error[2]}"
        return _at_first_constant(error[2], sources) or error[0]

    return _ERROR.sub(placed, output)


def _at_first_constant(error: str, sources: list[Source]) -> str | None:
    """PTX does not say where a variable was declared."""
    for source in sources if "constant data" in error else ():
        before, found, _ = code_only(source.text).partition("__constant__")
        if found:
            line = before.count("\n") + 1
            return f"{source.name}({line}): error: {error}"
    return None


def _own_name(file: str, folder: Path, sources: list[Source]) -> str | None:
    """None for CUDA's headers and the course's: the line that called them is the one to mend."""
    path = Path(file).resolve()
    matches = (
        source for source in sources if path in (source.path, (folder / source.name).resolve())
    )
    return next((source.name for source in matches if not source.name.startswith("course/")), None)


def _function(error: str, lines: list[str]) -> Iterator[str]:
    """The PTX from the first mention of the function that the error names."""
    symbol = re.search(r"function '(\w+)'", error)
    mentions = (number for number, line in enumerate(lines) if symbol and symbol[1] in line)
    return iter(lines[next(mentions, len(lines)) :])


def _locations(lines: Iterator[str]) -> Iterator[tuple[str, str]]:
    for location in filter(None, map(_LOCATION.match, lines)):
        yield location[1], location[2]
        if location[3]:
            yield location[3], location[4]
