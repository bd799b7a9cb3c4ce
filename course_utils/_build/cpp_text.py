"""Just enough reading of C++ to find things in it. Every function keeps offsets and lines."""

import re

Replacement = tuple[int, int, str]  # start, end, new text

_COMMENT_OR_LITERAL = re.compile(
    r"""
      //(?:\\\n|[^\n])*
    | /\*.*?\*/
    | R"(?P<tag>[^\s()\\]{0,16})\(.*?\)(?P=tag)"
    | "(?:\\.|[^"\\\n])*"
    | (?P<number>\b\d[\w']*)   # 1'000 opens no character literal
    | '(?:\\.|[^'\\\n])*'
    """,
    re.VERBOSE | re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_PARTNER = {"(": ")", "[": "]", "{": "}", ")": "(", "]": "[", "}": "{", ">": "<"}


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _without_comments_and_literals(text: str) -> str:
    return _COMMENT_OR_LITERAL.sub(lambda match: match["number"] or _blank(match), text)


def code_only(text: str) -> str:
    """The text with its comments, strings and line continuations turned into spaces."""
    return _without_comments_and_literals(text).replace("\\\n", " \n")


def without_directives(text: str) -> str:
    """As code_only, and without the preprocessor's lines."""
    return _DIRECTIVE.sub(_blank, _without_comments_and_literals(text))


def directives(text: str) -> list[tuple[int, int]]:
    """The spans of the preprocessor's lines."""
    return [match.span() for match in _DIRECTIVE.finditer(_without_comments_and_literals(text))]


def open_ifs(code: str) -> int:
    """How many #if, #ifdef and #ifndef still lack their #endif."""
    found = re.findall(r"^[ \t]*#[ \t]*(if|endif)", code, re.MULTILINE)
    return found.count("if") - found.count("endif")


def partner(code: str, position: int) -> int | None:
    """Where the bracket at `position` is closed, or, for a closing one, where it was opened."""
    bracket, depth, parentheses = code[position], 0, 0
    for index in range(position, len(code)) if bracket in "([{" else range(position, -1, -1):
        if bracket == ">":  # between parentheses, < and > are comparisons
            parentheses += (code[index] == ")") - (code[index] == "(")
            if parentheses:
                continue
        depth += (code[index] == bracket) - (code[index] == _PARTNER[bracket])
        if depth == 0:
            return index
    return None


def split_declarators(code: str, start: int) -> list[tuple[int, int]]:
    """The spans between top-level commas, from `start` up to a semicolon or the end."""
    spans, angles, index = [], 0, start
    while index < len(code) and code[index] != ";":
        character = code[index]
        if character in "([{":
            index = partner(code, index) or len(code) - 1
        elif character in "<>":
            angles += 1 if character == "<" else -1
        elif character == "," and angles == 0:
            spans.append((start, index))
            start = index + 1
        index += 1
    return [*spans, (start, index)]


def edit(text: str, replacements: list[Replacement]) -> str:
    """Replace spans of the text, and put back the line breaks that they held."""
    pieces, done = [], 0
    for start, end, new in sorted(replacements, key=lambda replacement: replacement[:2]):
        pieces += [text[done:start], new, *re.findall(r"\\?\n", text[start:end])]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
