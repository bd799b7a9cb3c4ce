"""Writes the C entry points through which Python calls launchers, and asks them for their types."""

import ctypes
import itertools
from pathlib import Path

from course_utils._build.signatures import Function

HEADER = Path(__file__).with_name("binding.h")
WRAPPED = ("__cudaPushCallConfiguration", "cudaLaunchKernelExC")  # by the header
_Names = ctypes.POINTER(ctypes.c_char_p)


def binding_code(functions: list[Function]) -> str:
    return f'#line 1 "binding"\n{HEADER.read_text()}\n{"".join(map(_export, functions))}'


def _export(function: Function) -> str:
    """The copy of its declaration picks it out from others of its name, such as CUDA's norm."""
    name = function.name
    return (
        f"static {function.returns} course_like_{name}({function.parameter_list}) {{ throw; }}\n"
        f"COURSE_EXPORT void* course_launcher_{name}(const char* const** types) {{\n"
        f"  return course_binding::like(course_like_{name}).get<::{name}>(types);\n"
        "}\n"
    )


def look_up(library: ctypes.CDLL, name: str) -> tuple[int, list[str]]:
    """The address of the entry point, and the types of the result and of each parameter."""
    export, names = library[f"course_launcher_{name}"], _Names()
    export.restype = ctypes.c_void_p
    address = export(ctypes.byref(names))
    until_null = itertools.takewhile(bool, (names[index] for index in itertools.count()))
    return address, [name.decode() for name in until_null]
