"""Finds the launchers in CUDA text, and reads their parameters. The compiler says their types."""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from course_utils._build.cpp_text import partner, split_declarators, without_directives
from course_utils._host.errors import BuildError

STREAM = "cudaStream_t"

# As binding.h names a type: (as a scalar argument, as the element of a tensor)
_TYPES: dict[str, tuple[Any, torch.dtype | None]] = {
    "float": (ctypes.c_float, torch.float32),
    "double": (ctypes.c_double, torch.float64),
    "bool": (ctypes.c_bool, torch.bool),
    "int": (ctypes.c_int, torch.int32),
    "unsigned": (ctypes.c_uint, torch.uint32),
    "long long": (ctypes.c_int64, torch.int64),
    "int64_t": (ctypes.c_int64, torch.int64),
    "size_t": (ctypes.c_uint64, torch.uint64),
    "unsigned long long": (ctypes.c_uint64, torch.uint64),
    "int8_t": (ctypes.c_int8, torch.int8),
    "uint8_t": (ctypes.c_uint8, torch.uint8),
    "__half": (None, torch.float16),
    "__nv_bfloat16": (None, torch.bfloat16),
    "void": (None, None),
}
_UNKNOWN = "unknown"
_HEAD = re.compile(
    r"\s*(?:(?:extern|inline|__inline__|__forceinline__|__host__)\s+)*"
    r"(\w[\w\s:]*?)\s+(\w+)\s*\((.*)\)\s*",
    re.DOTALL,
)
_NOT_A_LAUNCHER = re.compile(
    r"\b(__global__|__device__|static|template|constexpr|operator|auto|namespace)\b|\bmain\s*\("
)
_QUALIFIER = re.compile(r"\b(const|volatile|__restrict__|__restrict)\b")
_NAMED = re.compile(r".*\w[\s*]+(?!(?:int|long|char)\b)(\w+)\s*(?:\[.*\]\s*)?", re.DOTALL)


class Function(NamedTuple):
    """As it is written."""

    name: str
    returns: str
    parameter_list: str


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    is_pointer: bool
    default: float | None = None

    @property
    def dtype(self) -> torch.dtype | None:
        return _TYPES[self.type][1]

    @property
    def ctype(self) -> Any:
        return ctypes.c_void_p if self.is_pointer or self.type == STREAM else _TYPES[self.type][0]


@dataclass(frozen=True)
class Signature:
    name: str
    returns: str
    parameters: tuple[Parameter, ...]

    @property
    def result_ctype(self) -> Any:
        return _TYPES[self.returns][0]


def host_functions(text: str) -> Iterator[Function]:
    """Each plain host function that the text defines."""
    code, start, position = without_directives(text), 0, 0
    while mark := re.compile(r"[;{}]").search(code, position):
        head, position = code[start : mark.start()], mark.end()
        # A block that follows `extern "C"` is entered; every other one is stepped over.
        if mark[0] == "{" and head.strip() != "extern":
            position = (partner(code, mark.start()) or len(code)) + 1
            match = _HEAD.fullmatch(head)
            if match and not _NOT_A_LAUNCHER.search(head):
                parameter_list = text[start + match.start(3) : start + match.end(3)]
                yield Function(match[2], " ".join(match[1].split()), parameter_list)
        start = position


def read_signature(function: Function, types: list[str]) -> Signature:
    """`types` are the compiler's, for the result and each parameter."""
    name, (returns, *types) = function.name, types
    # In a default value, neither of these is a template's bracket.
    code = re.sub(r"<<|->|>>(?=\s*\d)", "||", without_directives(function.parameter_list))
    declarations = [" ".join(code[a:b].split()) for a, b in split_declarators(code, 0)]
    if declarations in ([""], ["void"]):
        declarations = []
    if len(declarations) != len(types):
        raise _unbindable(name, "its parameters")
    if returns != "void" and _TYPES.get(returns, (None,))[0] is None:
        raise _unbindable(name, f"its result, a {function.returns}")
    parameters = (_read_parameter(name, *pair) for pair in zip(declarations, types, strict=True))
    return Signature(name, returns, tuple(parameters))


def _read_parameter(function: str, declaration: str, type_: str) -> Parameter:
    declarator, _, default = declaration.partition("=")
    named = _NAMED.fullmatch(_QUALIFIER.sub(" ", declarator))
    if type_ == STREAM:
        return Parameter(named[1] if named else "stream", STREAM, False)
    if named is None or type_ == _UNKNOWN:
        raise _unbindable(function, f"`{declaration}`")
    if type_.endswith("*"):
        return Parameter(named[1], type_.rstrip(" *"), True)
    return Parameter(named[1], type_, False, _number(default.strip(" ()")))


def _number(literal: str) -> float | None:
    if literal in ("true", "false"):
        return literal == "true"
    if re.fullmatch(r"-?(0|[1-9]\d*)", literal):
        return int(literal)
    is_real = re.fullmatch(r"-?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?f?", literal)
    return float(literal.rstrip("f")) if is_real else None


def _unbindable(function: str, what: str) -> BuildError:
    return BuildError(
        f"Python cannot call {function}, because of {what}. A launcher takes named pointers to "
        "numbers, numbers and a cudaStream_t."
    )
