"""What the CUDA source says and its PTX does not: names, sizes of elements, and any `return`.

Where it finds nothing, reports count in bytes, and threads that miss a barrier may have returned.
"""

import math
import re
from collections.abc import Iterable, Iterator

from course_utils._build.cpp_text import directives, partner, split_declarators, without_directives

_SCALARS = {
    1: r"(?:(?:un)?signed )?char|bool|u?int8_t|uchar|__nv_fp8_e\dm\d",
    2: r"(?:unsigned )?short|ushort|u?int16_t|(?:__)?half|(?:__)?nv_bfloat16|Half|BFloat16",
    4: r"float|(?:unsigned )?int|unsigned|uint|u?int32_t",
    8: r"double|(?:unsigned )?(?:long )?long(?: int)?|u?longlong|u?int64_t|size_t|Barrier|.*\*",
    16: r"Packet",
}
_ATTRIBUTE = r"(?:__align__|alignas|__launch_bounds__|__cluster_dims__|__attribute__|__maxnreg__)"
_QUALIFIER = r"\b(?:extern|static|volatile|const|__(?:shared|device|constant|managed)__)\b|\w+::"
_DECLARATOR = re.compile(
    r"(?P<type>.*?)\b(?P<name>\w+)\s*(?P<bounds>(?:\[[^\]]*\]\s*)*)(?:=.*)?", re.S
)


def declarations(texts: Iterable[str]) -> str:
    """In the form that runtime/code/declarations.cpp reads."""
    lines: list[str] = []
    names: list[str] = []
    may_return: set[str] = set()  # in any text: two files may each have a static kernel of a name
    for text in texts:
        code = plain_code(text)
        functions = list(device_functions(code))
        lines += [*_kernels(code), *_arrays(code, functions)]
        in_macro = any("return" in text[start:end] for start, end in directives(text))
        may_return |= {name for name, a, b in functions if in_macro or "return" in code[a:b]}
        names += [name for name, _, _ in functions]
    lines += [f"no-return {name} ." for name in names if name not in may_return]
    return "\n".join(dict.fromkeys(lines))


def plain_code(text: str) -> str:
    """Without comments, directives or attributes."""
    code = re.sub(r"\[\[[\w:]+\]\]", lambda match: " " * len(match[0]), without_directives(text))
    while match := re.search(rf"\b{_ATTRIBUTE}\s*\(", code):
        code = code[: match.start()] + code[(partner(code, match.end() - 1) or len(code)) + 1 :]
    return code


def device_functions(code: str) -> Iterator[tuple[str, int, int]]:
    """Each device function's name, and the span of its body."""
    for match in re.finditer(r"\b__(?:global|device)__\b[^;{}()=]*?(\w+)\s*\([^;{}]*\{", code):
        yield match[1], match.end(), partner(code, match.end() - 1) or len(code)


def _kernels(code: str) -> Iterator[str]:
    for match in re.finditer(r"\b__global__\b[^;{}()]*?(\w+)\s*\(", code):
        listed = code[match.end() : partner(code, match.end() - 1)]
        parameters = [
            _DECLARATOR.fullmatch(listed[a:b].strip()) for a, b in split_declarators(listed, 0)
        ]
        if all(parameters):
            yield " ".join(["kernel", match[1], *(each["name"] for each in parameters if each)])


def _arrays(code: str, functions: list[tuple[str, int, int]]) -> Iterator[str]:
    for match in re.finditer(r"\b__(?:shared|constant|device)__\b[^;{}(]*?[\[;=]", code):
        inside = [name for name, start, end in functions if start <= match.start() < end]
        statement_start = max(code.rfind(mark, 0, match.start()) for mark in ";{}") + 1
        is_extern = "extern" in code[statement_start : match.end()]
        function = inside[-1] if inside and not is_extern else "-"
        for name, element_bytes, bounds in declared(code, statement_start):
            bounds = [_value_of(bound, code) for bound in bounds]
            count = math.prod(map(int, bounds)) if all(map(str.isdecimal, bounds)) else 0
            yield f"array {function} {name} {element_bytes} {min(count, 2**40)}"


def declared(code: str, statement_start: int) -> Iterator[tuple[str, int, list[str]]]:
    """Each variable's name, the size of its elements, and its bounds."""
    element_bytes = None
    for start, end in split_declarators(code, statement_start):
        if not (declarator := _DECLARATOR.fullmatch(code[start:end].strip())):
            return
        if element_bytes is None:
            element_bytes = _bytes_of(declarator["type"])
        bounds = re.findall(r"\[\s*(.*?)\s*\]", declarator["bounds"], re.S)
        yield declarator["name"], element_bytes, bounds


def _value_of(name: str, code: str) -> str:
    """A constant's digits, if it has one plain definition."""
    values = re.findall(
        rf"\bconst(?:expr)?\b[^;(){{}}]*\b{re.escape(name)}\s*=\s*(\d+)\s*[,;]", code
    )
    return values[0] if name and len(values) == 1 else name


def _bytes_of(type_text: str) -> int:
    """Zero if it is not known."""
    name = " ".join(re.sub(_QUALIFIER, " ", type_text).split())
    for size, pattern in _SCALARS.items():
        if match := re.fullmatch(rf"(?:{pattern})([1-4])??", name):
            return size * int(match[1] or 1)
    return 0
