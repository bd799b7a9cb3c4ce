"""Recognises one of a lesson's checks in a cell that a learner may have added to."""

import ast
import functools
import re

CHECK_CALL = re.compile(r"\b(check\(|assert )")
_MAGIC = re.compile(r"^(%time\s+|[%!].*)", re.MULTILINE)


def makes_check(cell: str, check: str) -> bool:
    """Whether the cell does all that the check does, apart from printing and timing."""
    needed = _statements(check) if CHECK_CALL.search(check) else frozenset()
    return bool(needed) and needed <= _statements(cell)


@functools.lru_cache(512)
def _statements(source: str) -> frozenset[str]:
    try:
        body = ast.parse(_MAGIC.sub("", source)).body
        written = [(isinstance(node, ast.Expr), ast.unparse(node)) for node in body]
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()
    return frozenset(text for is_call, text in written if not is_call or CHECK_CALL.search(text))
