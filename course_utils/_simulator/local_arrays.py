"""A thread's own arrays, as the source has them. In PTX they have no names, or are gone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from course_utils._build.cpp_text import partner, split_declarators
from course_utils._simulator.declarations import declared, plain_code

_DECLARATION = re.compile(
    r"(?<=[;{}])\s*(?:\w+\s*:(?!:)\s*)?(?!(?:return|else|delete|do|using|template)\b)"
    r"(?:[\w:]+(?:\s*<[^;{}=]*>[\w:]*)?[\s*]+)+\w+\s*[\[,=]"
)
_ELSEWHERE = re.compile(r"\b(?:__(?:shared|device|constant|managed)__|static|extern)\b")
_REFERENCE = re.compile(r"\(\s*&\s*(\w+)\s*\)\s*((?:\[[^\]]*\]\s*)+)")
_ALIAS = re.compile(r"\busing\s+(\w+)\s*=[^;\[]*(\[[^;]*);")
_STRUCT = re.compile(r"\b(?:struct|class|union)\b[^;{}()]*$")
_LAUNCH = re.compile(r"<<<|\bcudaLaunch")


@dataclass(frozen=True)
class LocalArray:
    name: str
    element_bytes: int  # zero if it is not known
    bounds: list[str]
    scope: range  # where its name alone means it
    declared_at: int  # where its bounds begin
    is_member: bool = False


def local_array_on(line: str, text_before: str) -> tuple[str, int] | None:
    """The name and element size of the one local array that the line indexes, if that is plain."""
    indexed = re.findall(r"(?<![.>])\b(\w+)\s*\[", line)
    arrays = local_arrays(plain_code(text_before))
    found = {a.name: a.element_bytes for a in arrays if a.name in indexed and not a.is_member}
    return found.popitem() if len(found) == 1 and all(found.values()) else None


def local_arrays(code: str) -> Iterator[LocalArray]:
    """Those in functions that launch nothing, members of structs, and references to arrays."""
    for statement in _DECLARATION.finditer(code):
        start = statement.start()
        spans = split_declarators(code, start)
        if _ELSEWHERE.search(statement[0]) or "[" not in code[start : spans[-1][1]]:
            continue
        if (opening := partner(code[:start] + "}", start)) is None:
            continue
        end = partner(code, opening) or len(code)
        is_member = _opens_struct(code, opening)
        if not is_member and _LAUNCH.search(code, start, end):
            continue
        for (name, size, bounds), (first, _) in zip(declared(code, start), spans, strict=False):
            if bounds:
                bracket = code.index("[", first)
                scope = range(opening if is_member else bracket, end)
                yield LocalArray(name, size, bounds, scope, bracket, is_member)
    for reference in _REFERENCE.finditer(code):
        if not _is_bound_here(code, reference):
            yield _in_scope(code, reference, reference[2])
    for alias, bounds in _ALIAS.findall(code):
        for variable in re.finditer(rf"\b{alias}\b[\s&]+(\w+)((?:\[[^\]]*\])*)", code):
            before = re.split(r"[;{}(]", code[max(variable.start() - 200, 0) : variable.start()])
            if not (_ELSEWHERE.search(before[-1]) or _is_bound_here(code, variable)):
                yield _in_scope(code, variable, variable[2] + bounds)


def _is_bound_here(code: str, declarator: re.Match[str]) -> bool:
    """A reference that is no parameter. If it is to a local array, that use is seen."""
    return "&" in declarator[0] and code[declarator.end() :].lstrip().startswith("=")


def _in_scope(code: str, declarator: re.Match[str], bounds: str) -> LocalArray:
    """A parameter's scope is the function that follows it."""
    start = declarator.start()
    opening = partner(code[:start] + "}", start) or 0
    is_member = _opens_struct(code, opening)
    if (partner(code[:start] + ")", start) or 0) > opening:
        opening, is_member = code.find("{", start), False
    scope = range(opening if is_member else declarator.end(), partner(code, opening) or len(code))
    listed = re.findall(r"\[(.*?)\]", bounds, re.S)
    return LocalArray(declarator[1], 0, listed, scope, declarator.start(2), is_member)


def _opens_struct(code: str, brace: int) -> bool:
    return bool(_STRUCT.search(code[max(brace - 200, 0) : brace]))
