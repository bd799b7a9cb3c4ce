"""A thread's own arrays, as the source has them. In PTX they have no names, or are gone."""

import functools
import re
from collections.abc import Iterator

from course_utils._build.cpp_text import partner
from course_utils._simulator.declarations import declared, device_functions, plain_code, value_of

_DECLARATION = re.compile(r"(?<=[;{}])\s*(?!return|else|delete)[\w:<>]+\s+[\w\s]+[\[,=]")
_COUNTED_LOOP = r"\bfor\s*\([\w\s]*\b{0}\s*=\s*0\s*;\s*{0}\s*<\s*([^;&]+?)\s*;"


def local_array_on(line: str, text_before: str) -> tuple[str, int] | None:
    """The name and element size of the one local array that the line indexes, if that is plain."""
    indexed = re.findall(r"\b(\w+)\s*\[", line)
    found = {name: size for name, size, _, _ in _arrays(plain_code(text_before)) if name in indexed}
    return found.popitem() if len(found) == 1 and all(found.values()) else None


@functools.cache
def may_overrun(text: str) -> bool:
    """False if each index of a local array is a number or a loop's counter, within the bounds."""
    code = plain_code(text)
    functions = list(device_functions(code))
    takes_pointer = "|".join([r"\*", *(rf"\b{name}\b" for name, _, _ in functions)])
    for _, start, end in functions:
        body = code[start - 1 : end]
        for name, _, bounds, declared_at in _arrays(body):
            for use in list(re.compile(rf"(?<![.\w]){name}\b\s*").finditer(body, declared_at))[1:]:
                if body[use.end() : use.end() + 1] != "[":
                    statement = re.split(r"[;{}]", body[: use.start()])[-1]
                    if re.search(takes_pointer, statement):
                        return True
                elif not _is_within(bounds, body, use.end(), code):
                    return True
    return False


def _arrays(code: str) -> Iterator[tuple[str, int, list[str], int]]:
    for statement in _DECLARATION.finditer(code):
        if not re.search(r"__(?:shared|device|constant)__", statement[0]):
            for name, element_bytes, bounds in declared(code, statement.start()):
                if bounds:
                    yield name, element_bytes, bounds, statement.start()


def _is_within(bounds: list[str], body: str, bracket: int, code: str) -> bool:
    for bound in bounds:
        if body[bracket : bracket + 1] != "[":  # a row, passed on whole
            return True
        end = partner(body, bracket) or len(body)
        index = body[bracket + 1 : end].strip()
        loops = re.findall(_COUNTED_LOOP.format(re.escape(index)), body[:bracket])
        limit = str(int(index) + 1) if index.isdecimal() else loops[-1] if loops else "?"
        limit, bound = value_of(limit, code), value_of(bound, code)
        if limit != bound and not ((limit + bound).isdecimal() and int(limit) <= int(bound or 0)):
            return False
        bracket = end + 1
    return True
