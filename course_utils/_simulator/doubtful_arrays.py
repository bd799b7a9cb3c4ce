"""Reads a source for uses of a thread's own arrays that are not plainly within their bounds."""

import functools
import re
from collections.abc import Iterator

from course_utils._build.cpp_text import code_only, directives, partner, split_declarators
from course_utils._simulator.declarations import plain_code
from course_utils._simulator.index_ranges import constants_in, is_below, is_number
from course_utils._simulator.local_arrays import LocalArray, local_arrays

_HIDES_ITS_BOUNDS = re.compile(r"\barray\s*<|\btypedef\b[^;{]*\[")
_ADDRESS_IS_TAKEN = re.compile(r"(?<!&)&[\s>)(]*$")
_OWNER = re.compile(r"(?:\b(\w+)(?:\s*\[[^\[\]]*\])*\s*(\.|->)\s*)+$")


@functools.cache
def may_overrun(text: str, trusted: str = "") -> bool:
    """The trusted text is read only for what it declares."""
    return _Reading(text, trusted).has_doubt()


class _Reading:
    def __init__(self, text: str, trusted: str) -> None:
        self._text, self._own = text, plain_code(text)
        self._code = f"{self._own}\n;{plain_code(trusted)}"
        self._constants = constants_in(code_only(text), code_only(trusted))
        self._arrays = list(local_arrays(self._code))

    def has_doubt(self) -> bool:
        uses = [(use, array) for array in self._arrays for use in self._uses(array)]
        return (
            bool(_HIDES_ITS_BOUNDS.search(self._own))
            or self._has_doubtful_macro(bool(uses))
            or not all(self._is_harmless(use, array) for use, array in uses)
        )

    def _has_doubtful_macro(self, has_uses: bool) -> bool:
        """One that declares an array or names one, or could misuse an array or a counter."""
        code = code_only(self._text)
        names = {a.name for a in self._arrays if a.declared_at < len(self._own)}
        for start, end in directives(self._text):
            if macro := re.match(r"\s*#\s*define\s+\w+(\([^)]*\))?(.*)", code[start:end], re.S):
                parameters, body = ({*re.findall(r"\w+", part)} for part in macro.groups(""))
                if any(local_arrays(f"{{{macro[2]};}}")) or names & (body - parameters):
                    return True
                if has_uses and re.search(r"\[|(?<!&)&(?!&)|\+\+|--", macro[2]):
                    return True
        return False

    def _uses(self, array: LocalArray) -> Iterator[re.Match[str]]:
        for use in re.finditer(rf"(\.|->)?\s*\b({array.name})\b\s*", self._own):
            if use[1]:
                if array.is_member and not self._is_in_shared_variable(use.start(2)):
                    yield use
            elif use.start(2) in array.scope and not use.end(2) <= array.declared_at <= use.end():
                yield use

    def _is_in_shared_variable(self, member: int) -> bool:
        owner = _OWNER.search(self._own[max(member - 200, 0) : member])
        if not owner or "->" in owner[0]:
            return False
        root = re.split(r"\W", owner[0])[0]
        declared = re.findall(
            rf"[;{{}}(]([^;{{}}(]*[\w>&])\s+{root}\s*[\[;,)={{]", self._own[:member]
        )
        return bool(declared) and "__shared__" in declared[-1]

    def _is_harmless(self, use: re.Match[str], array: LocalArray) -> bool:
        code, position = self._own, use.end()
        before = code[: use.start(2)]
        if owner := _OWNER.search(before[-200:]):
            before = before[: -len(owner[0])]
        if _ADDRESS_IS_TAKEN.search(before[-20:]):
            return False
        for bound in array.bounds:
            if code[position : position + 1] != "[":
                return self._keeps_its_bounds(before, code[position:])
            # Outside its struct, a template's parameter need not mean what it does inside.
            if use[1] and not is_number(bound, self._constants):
                return False
            end = partner(code, position) or len(code)
            if not is_below(code[position + 1 : end], bound, code, position, self._constants):
                return False
            position = len(code) - len(code[end + 1 :].lstrip())
        return True

    def _keeps_its_bounds(self, before: str, after: str) -> bool:
        """Whether a whole array, or row, goes to sizeof or to a reference, and not to a pointer."""
        if re.search(r"\bsizeof\s*\(?\s*$", before[-20:]):
            return True
        if not (before.rstrip().endswith(("(", ",")) and after.startswith((",", ")"))):
            return False
        opening = partner(before + ")", len(before)) or 0
        callee = re.search(r"(\.?)(\w+)\s*(?:<[^<>;]*>)?$", before[max(opening - 200, 0) : opening])
        if not callee:
            return False
        place = len(split_declarators(before[opening + 1 :], 0)) - 1
        parameters = list(self._parameters(callee[2], place))
        if not parameters:
            return bool(callee[1])  # a library's method, as CUB's are
        return all(
            any(array.declared_at in span for array in self._arrays)  # so its uses are read too
            or (span.start > len(self._own) and "&" in self._code[span.start : span.stop])
            for span in parameters
        )

    def _parameters(self, function: str, place: int) -> Iterator[range]:
        """Where each function of that name declares its parameter at that place."""
        for name in re.finditer(rf"\b{function}\s*\(", self._code):
            end = partner(self._code, name.end() - 1) or len(self._code)
            if re.match(r"\)\s*(?:const\s*)?\{", self._code[end : end + 20]):
                spans = split_declarators(self._code[:end], name.end())
                start, stop = spans[min(place, len(spans) - 1)]  # the last may be a pack
                yield range(start, stop + 1)
