"""Proves from the source that an index stays below a bound, if loops' counters make it up.

A name of unknown value, such as a template's parameter, stands for a huge number of its own. So a
result is small only if all such names cancel, and then it is the same whatever their values.
"""

import ast
import contextlib
import hashlib
import re
from collections import Counter

from course_utils._build.cpp_text import partner

Range = tuple[int, int]  # the least and the greatest

_SMALL = range(2**32)
_COUNTED_LOOP = re.compile(
    r"\([\w\s:]*?\b(?P<name>\w+)\s*=(?P<first>[^;,]+);\s*(?P=name)\s*"
    r"(?:\+\s*(?P<ahead>\d+)\s*)?<(?P<inclusive>=?)"
    r"(?P<limit>[^;&]+)(?:&&[^;|?,]*)?;\s*(?:\+\+\s*(?P=name)|(?P=name)\s*(?:\+\+|\+=\s*\d+))\s*\)"
)
_DECLARED_OR_ASSIGNED = re.compile(
    r"\b(?:define|u?int\w*|unsigned|long|size_t|auto)\s+(?!int\b|long\b)(\w+)|\b(\w+)\s*=(?!=)"
)
_CHANGE = r"\b{0}\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--|:)|(?:\+\+|--|(?<!&)&|\w\s)\s*{0}\b"


def is_below(index: str, bound: str, code: str, position: int, known: dict[str, Range]) -> bool:
    """For an index at that position in the code."""
    try:
        least, greatest = _range_of(index, known | _counters(code, position, known))
        return least in _SMALL and _range_of(bound, known)[0] - 1 - greatest in _SMALL
    except (SyntaxError, ValueError):
        return False


def is_number(expression: str, known: dict[str, Range]) -> bool:
    return is_below("0", expression, "", 0, known)


def constants_in(code: str, headers: str) -> dict[str, Range]:
    """The constants, and the macros that are a number, whose names have only that meaning."""
    inherited = _definitions(headers)
    declarations = Counter(map("".join, _DECLARED_OR_ASSIGNED.findall(code)))
    declarations.update(name for name, _ in inherited)
    known: dict[str, Range] = {}
    for name, expression in inherited + _definitions(code):
        if declarations[name] == 1:
            with contextlib.suppress(SyntaxError, ValueError):
                known[name] = _range_of(expression, known)
    return known


def _definitions(code: str) -> list[tuple[str, str]]:
    found = re.findall(r"#\s*define\s+(\w+)[ \t]+(\d+)[ \t]*$", code, re.MULTILINE)
    for statement in re.findall(r"\bconst(?:expr)?\b[^;(){}<>]*=[^;{}]*;", code):
        found += re.findall(r"(\w+)\s*=([^,;]+)", statement)
    return found


def _counters(code: str, position: int, constants: dict[str, Range]) -> dict[str, Range]:
    """Of the loops around the position."""
    counters: dict[str, Range] = {}
    for keyword in re.finditer(r"\bfor\s*(?=\()", code[:position]):
        if not (loop := _COUNTED_LOOP.match(code, keyword.end())):
            continue
        body = code[loop.end() : _end_of_statement(code, loop.end())]
        if not 0 <= position - loop.end() < len(body):
            continue
        if re.search(_CHANGE.format(loop["name"]), body):
            continue
        try:
            first, limit = (
                _range_of(loop[part], constants | counters) for part in ("first", "limit")
            )
        except (SyntaxError, ValueError):
            continue
        counters[loop["name"]] = (
            first[0],
            limit[1] - int(loop["ahead"] or 0) - (not loop["inclusive"]),
        )
    return counters


def _end_of_statement(code: str, position: int) -> int:
    while position < len(code) and code[position] not in ";}":
        if code[position] == "{":
            return partner(code, position) or len(code)
        if code[position] == "(":
            position = partner(code, position) or len(code)
        position += 1
    return position


def _range_of(expression: str, known: dict[str, Range]) -> Range:
    def evaluate(node: ast.expr) -> Range:
        match node:
            case ast.Constant(value=int(value)):
                return value, value
            case ast.Name(id=name):
                return known.get(name) or _unknown(name)
            case ast.BinOp(left=left, op=operator, right=right):
                return _combined(operator, evaluate(left), evaluate(right))
        raise ValueError(expression)

    return evaluate(ast.parse(" ".join(expression.split()), mode="eval").body)


def _combined(operator: ast.operator, left: Range, right: Range) -> Range:
    (a, b), (c, d) = left, right
    if isinstance(operator, ast.Add):
        return a + c, b + d
    if isinstance(operator, ast.Sub):
        return a - d, b - c
    if isinstance(operator, ast.Mult) and a >= 0 and c >= 0:
        return a * c, b * d
    if a in _SMALL and b in _SMALL and c == d and c - 1 in _SMALL:
        if isinstance(operator, ast.Div):
            return a // c, b // c
        if isinstance(operator, ast.Mod):
            return 0, c - 1
    if isinstance(operator, ast.Div) and a == b and c == d:
        return _unknown(f"{a}/{c}")
    raise ValueError(operator)


def _unknown(name: str) -> Range:
    value = int.from_bytes(hashlib.sha256(name.encode()).digest())
    return value, value
