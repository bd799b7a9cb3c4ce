"""The Python lines that a compiled kernel came from."""

import os
import re
from typing import Any

import triton

from course_utils._build.sources import Source
from course_utils._run.triton import internals

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
_INLINED = re.compile(r"\.loc\s+(\d+) \d+ \d+ +// [^@\n]*(@.*)")
_INLINE_ASM = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_CELL = re.compile(r"<ipython-input-.*|.*/(ipykernel|xpython)_\d+/.*")
_TRITONS_FOLDER = os.path.dirname(triton.__file__)


def sources_of(functions: list[Any]) -> dict[str, Source]:
    """By their files' base names. Each has the lines of these functions, and blanks in between."""
    sources: dict[str, Source] = {}
    for decorated in functions:
        function, file = internals.function_of(decorated), internals.file_name_of(decorated)
        name = file
        if _CELL.fullmatch(function.__code__.co_filename):
            name = f"{function.__name__}'s cell" if sources else "cell"
        source = sources.setdefault(file, Source(name, ""))
        own = [line.rstrip("\n") for line in internals.lines_of(decorated)]
        lines, start = source.text.split("\n"), function.__code__.co_firstlineno - 1
        lines += [""] * (start - len(lines))
        lines[start : start + len(own)] = own
        source.text = "\n".join(lines)
    return sources


def traced_to(ptx: str, sources: dict[str, Source]) -> tuple[str, dict[str, Source]]:
    """The PTX, with what comes of tl.sum and the like put down to the line that calls it; and the
    sources, by the PTX's names for them. Its own lines stay in place, as the cubin refers to them.
    """
    paths = {
        number: path
        for number, path in _FILE.findall(ptx)
        if os.path.basename(path) in sources and not path.startswith(_TRITONS_FOLDER + os.sep)
    }
    numbers = {os.path.basename(path): number for number, path in paths.items()}

    def at_callers_line(place: re.Match[str]) -> str:
        callers = re.findall(r"@\[ (.+?):(\d+):(\d+)", place[2])  # only a comment names them
        own = [(numbers[file], *at) for file, *at in callers if file in numbers]
        return f".loc {' '.join(own[0])}" if own and place[1] not in paths else place[0]

    # Triton 3.9 counts on through the lines of its inline assembly, as if they were Python's.
    ptx = _INLINE_ASM.sub(lambda asm: re.sub(r"\.loc\s.*", "", asm[0]), ptx)
    by_path = {path: sources[os.path.basename(path)] for path in paths.values()}
    return _INLINED.sub(at_callers_line, ptx), by_path
