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
    lines = []
    for text in texts:
        code = _without_attributes(without_directives(text))
        functions = list(_functions(code))
        lines += [*_kernels(code), *_arrays(code, functions)]
        returning = {name for name, start, end in functions if "return" in code[start:end]}
        if not any("return" in text[start:end] for start, end in directives(text)):
            lines += [f"no-return {name} ." for name, _, _ in functions if name not in returning]
    return "\n".join(dict.fromkeys(lines))


def local_array_on(line: str, text_before: str) -> tuple[str, int] | None:
    """The name and element size of the one local array that the line indexes, if that is plain."""
    code = _without_attributes(without_directives(text_before))
    found = {}
    for name in set(re.findall(r"\b(\w+)\s*\[", line)):
        pattern = rf"(?:^|[;{{}}])([\w\s:]+?)\s(?:\w+[^;(),]*,\s*)*{name}\s*\[[^\]]+\](?!\s*\[)"
        types = [type_text for type_text in re.findall(pattern, code) if _bytes_of(type_text)]
        if types and not re.search(r"__(?:shared|device|constant)__", types[-1]):
            found[name] = _bytes_of(types[-1])
    return found.popitem() if len(found) == 1 else None


def _without_attributes(code: str) -> str:
    while match := re.search(rf"\b{_ATTRIBUTE}\s*\(", code):
        code = code[: match.start()] + code[(partner(code, match.end() - 1) or len(code)) + 1 :]
    return code


def _functions(code: str) -> Iterator[tuple[str, int, int]]:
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
        element_bytes = None
        for start, end in split_declarators(code, statement_start):
            if not (declarator := _DECLARATOR.fullmatch(code[start:end].strip())):
                break
            if element_bytes is None:
                element_bytes = _bytes_of(declarator["type"])
            bounds = re.findall(r"\[\s*(.*?)\s*\]", declarator["bounds"])
            count = math.prod(map(int, bounds)) if all(map(str.isdecimal, bounds)) else 0
            function = "-" if "extern" in code[statement_start:end] or not inside else inside[-1]
            yield f"array {function} {declarator['name']} {element_bytes} {min(count, 2**40)}"


def _bytes_of(type_text: str) -> int:
    """Zero if it is not known."""
    name = " ".join(re.sub(_QUALIFIER, " ", type_text).split())
    for size, pattern in _SCALARS.items():
        if match := re.fullmatch(rf"(?:{pattern})([1-4])??", name):
            return size * int(match[1] or 1)
    return 0
