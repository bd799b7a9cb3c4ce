"""Makes a kernel again from what `pickling` has kept. It may run before Triton is imported."""

import linecache
from dataclasses import dataclass
from types import FunctionType
from typing import Any


@dataclass(frozen=True)
class FileName:
    """cloudpickle drops a function's own. It is no part of a fingerprint."""

    text: str


@dataclass(frozen=True)
class Definition:
    function: FunctionType
    file: FileName
    lines: list[str]
    named_globals: dict[str, Any]
    options: dict[str, Any]


def constructed(kind: type, options: dict[str, Any]) -> Any:
    return kind(**options)


def blank(kind: type) -> Any:
    return object.__new__(kind)


def fill_in(decorated: Any, definition: Definition) -> None:
    function, file = definition.function, definition.file.text
    function.__globals__.update(definition.named_globals)
    function.__code__ = function.__code__.replace(co_filename=file)
    # Triton asks `inspect` for the text. A cell is in no file, and a file may have been edited.
    blanks = ["\n"] * (function.__code__.co_firstlineno - 1)
    linecache.cache[file] = 0, None, blanks + definition.lines, file
    try:
        decorated.__init__(function, **definition.options)
    finally:
        del linecache.cache[file]
