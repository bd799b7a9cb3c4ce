"""Names the header to include, when a cell uses something of the course's without it."""

import re
from collections.abc import Iterator
from pathlib import Path

from course_utils._build.cpp_text import code_only
from course_utils._build.sources import Source
from course_utils._host.settings import HEADERS

_UNKNOWN = re.compile(r"has no member|class or namespace name")


def advice(errors: dict[str, str], sources: list[Source]) -> list[str]:
    """`errors` has the compiler's words for each quoted line."""
    included = {source.path for source in sources}
    lines = [
        f"{namespace}::{name} needs #include <{header.relative_to(HEADERS)}> in this cell."
        for place, error in errors.items()
        if _UNKNOWN.search(error)
        for namespace, name in re.findall(r"\b(course(?:::\w+)*)::(\w+)", place)
        for header in _homes(namespace, name)
        if header not in included
    ]
    return list(dict.fromkeys(lines))


def _homes(namespace: str, name: str) -> Iterator[Path]:
    # What a namespace defines starts at the margin, and is the first name before a bracket or =.
    definition = re.compile(
        rf"^(?=\w)(?:(?:alignas|__align__)\(\d+\)|[^(={{\n])*\b{name}\b\s*[(={{:]", re.MULTILINE
    )
    for header in sorted(HEADERS.rglob("*.cuh")):
        text = code_only(header.read_text(encoding="utf-8"))
        if f"namespace {namespace} {{" in text and definition.search(text):
            yield header
